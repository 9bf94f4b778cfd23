-- As `sonde reclaim report --summary`: by nearest rank, of the spans that are whole. ClickHouse's
-- own quantiles rank differently. For each machine, add `host` to both SELECTs and to GROUP BY.
SELECT kind, spans, ok, arraySum(sorted) AS total_ns,
    if(ok = 0, NULL, sorted[intDiv(ok * 500 + 999, 1000)]) AS p50_ns,
    if(ok = 0, NULL, sorted[intDiv(ok * 900 + 999, 1000)]) AS p90_ns,
    if(ok = 0, NULL, sorted[intDiv(ok * 990 + 999, 1000)]) AS p99_ns,
    if(ok = 0, NULL, sorted[intDiv(ok * 999 + 999, 1000)]) AS p999_ns,
    if(ok = 0, NULL, sorted[-1]) AS max_ns
FROM (
    SELECT kind, count() AS spans, countIf(status = 'ok') AS ok,
        arraySort(groupArrayIf(assumeNotNull(duration_ns), status = 'ok')) AS sorted
    FROM sonde.reclaim
    GROUP BY kind
)
ORDER BY kind
