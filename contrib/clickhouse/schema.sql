-- Tables for the rows of `sonde script` and `sonde reclaim report`. See docs/fleets.md.

CREATE DATABASE IF NOT EXISTS sonde;

-- Takes CSV as sonde writes it, and keeps nothing: the two views below sort it into tables.
CREATE TABLE IF NOT EXISTS sonde.script_rows (
    type String, host String, time_ns String, cpu String, pid String, tid String, comm String,
    period String, event String, symbol String, dso String, stack String, stack_end String,
    cause String, certain String, amount String
) ENGINE = Null;

-- NULL or '' is what the recording does not tell. `stack` is outermost first, as in folded stacks.
CREATE TABLE IF NOT EXISTS sonde.samples (
    loaded DateTime, host String, event String, time_ns Nullable(UInt64), cpu Nullable(UInt32),
    pid Nullable(Int32), tid Nullable(Int32), comm String, period UInt64, symbol String, dso String,
    stack Array(String), stack_end String
) ENGINE = MergeTree PARTITION BY toYYYYMMDD(loaded) ORDER BY (event, host, comm, symbol);

CREATE TABLE IF NOT EXISTS sonde.gaps (
    loaded DateTime, host String, time_ns Nullable(UInt64), cpu Nullable(UInt32), cause String,
    certain UInt8, amount Nullable(UInt64)
) ENGINE = MergeTree PARTITION BY toYYYYMMDD(loaded) ORDER BY (host, cause);

-- The pattern takes off the apostrophe that keeps a spreadsheet from running a name as a formula.
CREATE MATERIALIZED VIEW IF NOT EXISTS sonde.script_samples TO sonde.samples AS
WITH '^\'([-=+@\t\r])' AS guard
SELECT now() AS loaded, host, event, toUInt64OrNull(time_ns) AS time_ns,
    toUInt32OrNull(cpu) AS cpu, toInt32OrNull(pid) AS pid, toInt32OrNull(tid) AS tid,
    replaceRegexpOne(comm, guard, '\\1') AS comm,
    if(period = '', 1, toUInt64OrZero(period)) AS period,
    replaceRegexpOne(symbol, guard, '\\1') AS symbol, dso,
    arrayFilter(frame -> frame != '', splitByChar(';', replaceRegexpOne(stack, guard, '\\1'))) AS stack,
    stack_end
FROM sonde.script_rows
WHERE type = 'sample';

-- The samples as they add up. An event on a hybrid CPU's kinds of core, such as cpu_core/cycles/u
-- and cpu_atom/cycles/u, is the one `kind` cycles:u. Unsampled time has a period, and is no sample.
CREATE VIEW IF NOT EXISTS sonde.profile AS
SELECT loaded, host, pid, tid, comm, symbol, dso, stack, period,
    symbol != '[unsampled]' AS is_sample,
    replaceRegexpOne(replaceRegexpOne(event,
        '^(?:cpu_|armv[789]_|apple_)[^/]*/([^/:]*):?([^/]*)/:?(.*)$', '\\1:\\2\\3'), ':$', '') AS kind
FROM sonde.samples;

CREATE MATERIALIZED VIEW IF NOT EXISTS sonde.script_gaps TO sonde.gaps AS
SELECT now() AS loaded, host, toUInt64OrNull(time_ns) AS time_ns, toUInt32OrNull(cpu) AS cpu, cause,
    certain = 'true' AS certain, toUInt64OrNull(amount) AS amount
FROM sonde.script_rows
WHERE type = 'gap';

-- One row a span. Only a span whose status is 'ok' has a duration.
CREATE TABLE IF NOT EXISTS sonde.reclaim (
    loaded DateTime MATERIALIZED now(), host String, kind String, status String,
    start_ns Nullable(UInt64), duration_ns Nullable(UInt64), cpu Nullable(UInt32),
    pid Nullable(Int32), tid Nullable(Int32), comm String, cgroup String, `order` Nullable(UInt32),
    gfp_flags String, nr_reclaimed Nullable(UInt64), nr_scanned Nullable(UInt64),
    nr_written Nullable(UInt64)
) ENGINE = MergeTree PARTITION BY toYYYYMMDD(loaded) ORDER BY (kind, host);
