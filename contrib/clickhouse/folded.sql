-- As `sonde export --format folded`. Events cannot be added up, so this takes the one with the
-- most samples; put a name in place of the inner query to choose another.
SELECT concat(line, ' ', toString(count()))
FROM (
    SELECT arrayStringConcat(arrayPushFront(stack, replaceAll(thread, ';', '\\x3b')), ';') AS line
    FROM (
        SELECT stack, if(comm != '', comm, concat(':', toString(ifNull(tid, -1)))) AS thread
        FROM sonde.samples
        WHERE event = (SELECT event FROM sonde.samples GROUP BY event ORDER BY count() DESC LIMIT 1)
    )
)
GROUP BY line
ORDER BY line
FORMAT TabSeparatedRaw
