-- For pages of instances, newest first, however few of them match.
CREATE INDEX instances_by_status ON instances (status, ordinal);
CREATE INDEX instances_by_workflow ON instances (workflow, ordinal);
