-- Where the time went, for each event: as `sonde report --no-children --sort dso,symbol`.
-- A function without a symbol has its name, such as libc.so.6+0x2724a, in the stack's leaf.
SELECT event, library, function, samples, weight, round(100 * weight / event_weight, 2) AS percent
FROM (
    SELECT event, if(dso = '', '[unknown]', splitByChar('/', dso)[-1]) AS library,
        if(symbol != '', symbol, replaceRegexpOne(stack[-1], '_\\[[kj]\\]$', '')) AS function,
        count() AS samples, sum(period) AS weight
    FROM sonde.samples
    GROUP BY event, library, function
)
ANY INNER JOIN (SELECT event, sum(period) AS event_weight FROM sonde.samples GROUP BY event)
USING event
ORDER BY event, weight DESC, function
LIMIT 100 BY event
