-- Every file and folder but the root, by its absolute path.
CREATE TABLE files (
  folder TEXT NOT NULL,
  name TEXT NOT NULL,
  -- Null for a folder.
  size BIGINT,
  PRIMARY KEY (folder, name)
);

CREATE TABLE file_parts (
  path TEXT NOT NULL,
  start BIGINT NOT NULL,
  bytes BYTEA NOT NULL,
  PRIMARY KEY (path, start)
);

-- Values that were too large for their rows, which hold their digests instead.
CREATE TABLE overflow (
  digest BYTEA NOT NULL,
  part BIGINT NOT NULL,
  bytes BYTEA NOT NULL,
  PRIMARY KEY (digest, part)
);

-- For whom the object's instance runs, under a policy. At most one row.
CREATE TABLE principal (name TEXT NOT NULL);
