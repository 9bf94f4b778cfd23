-- What the other answers lack, by machine. `known_amount` sums the gaps that tell theirs.
SELECT host, cause, count() AS gaps, sum(amount) AS known_amount
FROM sonde.gaps
GROUP BY host, cause
ORDER BY host, cause
