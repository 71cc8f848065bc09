CREATE TABLE workers (
  name TEXT PRIMARY KEY,
  serves_all BOOLEAN NOT NULL,
  lease_ms BIGINT NOT NULL,
  renewed_at TIMESTAMPTZ NOT NULL
);
