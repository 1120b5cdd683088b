-- Makes format 2 from format 1. SQLite and PostgreSQL both run this file, so it keeps to the SQL
-- that they share: columns are TEXT or INTEGER, and each ALTER TABLE adds one column. postgres.c
-- rewrites "INTEGER PRIMARY KEY", "INTEGER" and ") STRICT" in PostgreSQL's words.

-- History and writers ----------------------------------------------------------------------------


-- Node requests ----------------------------------------------------------------------------------


-- Pauses and status ------------------------------------------------------------------------------


-- Leases -----------------------------------------------------------------------------------------

