-- A version of a program, as source.
CREATE TABLE programs (
  version BYTEA PRIMARY KEY,
  bundle BYTEA NOT NULL
);

CREATE TABLE instances (
  ordinal INTEGER PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,
  -- Null for a root, which alone has a start key, an owner and a wake time.
  root TEXT,
  workflow TEXT NOT NULL,
  version BYTEA NOT NULL,
  epoch BIGINT NOT NULL,
  status TEXT NOT NULL,
  start_key BYTEA,
  created_at BIGINT NOT NULL,
  -- The worker that alone may append to this tree.
  owner TEXT,
  -- When the tree next needs a worker, if it has no owner.
  wake_at BIGINT,
  input TEXT NOT NULL
);
CREATE UNIQUE INDEX instances_by_key ON instances (start_key) WHERE start_key IS NOT NULL;
CREATE INDEX instances_by_root ON instances (root) WHERE root IS NOT NULL;
CREATE INDEX instances_by_owner ON instances (owner) WHERE owner IS NOT NULL;
CREATE INDEX instances_by_wake ON instances (wake_at) WHERE wake_at IS NOT NULL;

-- One key and no index, so that a commit writes one page.
CREATE TABLE journal (
  -- The instance's ordinal times 2^32, plus the row's number within the instance.
  position INTEGER PRIMARY KEY,
  written_at BIGINT NOT NULL,
  -- 1 if the same commit goes on in the next row.
  continued BIGINT NOT NULL,
  checksum BIGINT NOT NULL,
  events BYTEA NOT NULL
);

-- Deliveries and source units that an instance has admitted.
CREATE TABLE absorbed (
  instance BIGINT NOT NULL,
  digest BYTEA NOT NULL,
  sequence BIGINT NOT NULL,
  PRIMARY KEY (instance, digest, sequence)
);

-- Snapshots, and the files of cuts, in parts of one row each.
CREATE TABLE attachments (
  instance BIGINT NOT NULL,
  name TEXT NOT NULL,
  edition BIGINT NOT NULL,
  part BIGINT NOT NULL,
  bytes BYTEA NOT NULL,
  PRIMARY KEY (instance, name, edition, part)
);

-- Questions that wait for a person.
CREATE TABLE questions (
  ordinal INTEGER PRIMARY KEY,
  instance TEXT NOT NULL,
  effect BIGINT NOT NULL,
  asked_at BIGINT NOT NULL,
  input TEXT NOT NULL,
  UNIQUE (instance, effect)
);

-- Instances that have ended and may still hold claims or leases.
CREATE TABLE owed (
  instance TEXT PRIMARY KEY
);

-- Commands for trees that another worker owns.
CREATE TABLE mailbox (
  ordinal INTEGER PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,
  root TEXT NOT NULL,
  sender TEXT NOT NULL,
  request BYTEA NOT NULL,
  reply BYTEA
);
CREATE INDEX mailbox_by_sender ON mailbox (sender);
