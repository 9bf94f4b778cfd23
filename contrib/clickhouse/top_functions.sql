-- Where the time went, for each event: as `sonde report --no-children --sort dso,symbol`.
-- A function without a symbol has its name, such as libc.so.6+0x2724a, in the stack's leaf.
SELECT kind AS event, library, function, samples, weight,
    round(100 * weight / kind_weight, 2) AS percent
FROM (
    SELECT kind,
        multiIf(NOT is_sample, symbol, dso = '', '[unknown]', splitByChar('/', dso)[-1]) AS library,
        if(symbol != '', symbol, replaceRegexpOne(stack[-1], '_\\[[kj]\\]$', '')) AS function,
        sum(is_sample) AS samples, sum(period) AS weight
    FROM sonde.profile
    GROUP BY kind, library, function
)
ANY INNER JOIN (SELECT kind, sum(period) AS kind_weight FROM sonde.profile GROUP BY kind)
USING kind
ORDER BY event, weight DESC, function
LIMIT 100 BY event
