-- As `sonde export --format folded`: in samples of the mean period, or for a wall clock in
-- microseconds. Rounding the running sum keeps the total and each caller's share.
-- Events cannot be added up, so this takes the one with the most samples; put a name in place of
-- the innermost query to choose another.
SELECT concat(pair.1, ' ',
    toString(toInt64(so_far / unit + 0.5) - toInt64((so_far - pair.2) / unit + 0.5)))
FROM (
    SELECT arraySort(groupArray((line, weight))) AS pairs,
        multiIf(any(kind) = 'wall-clock', 1000, sum(samples) = 0, 1000000,
            sumIf(weight, samples > 0) / sum(samples)) AS unit
    FROM (
        SELECT kind, sum(period) AS weight, sum(is_sample) AS samples,
            arrayStringConcat(arrayPushFront(stack, replaceAll(
                if(comm != '', comm, concat(':', toString(ifNull(tid, -1)))),
                ';', '\\x3b')), ';') AS line
        FROM sonde.profile
        WHERE kind = (SELECT kind FROM sonde.profile GROUP BY kind ORDER BY count() DESC LIMIT 1)
        GROUP BY kind, line
    )
)
ARRAY JOIN pairs AS pair, arrayCumSum(arrayMap(each -> each.2, pairs)) AS so_far
FORMAT TabSeparatedRaw
