package hidden

import "strings"

// choices fill the holes that are not types.
var choices = map[string]string{
	"table": `people | people | events | events | accounts | staff | "test.hidden".events | PEOPLE`,
	// A relation has the columns of a table, and each of some of its rows once.
	"relation": strings.Repeat("{table} | ", 16) + `(SELECT * FROM {relation} AS q WHERE {where q}) | (TABLE {table} ORDER BY id LIMIT 8)` +
		` | (SELECT * FROM {table} WHERE id < 6 UNION ALL SELECT * FROM {table} WHERE id > 7) | (WITH people AS (SELECT * FROM {table} AS q WHERE {where q}) TABLE people)`,
	"where": `{boolean} | {boolean} | {boolean} | {comparison} | ({comparison} AND {boolean}) | ({boolean} AND {lookup}) | ({comparison} OR {comparison})` +
		` | ({boolean} OR {comparison}) | (NOT {boolean}) | ({key} IS NOT NULL)`,
	"lookup": "§.id = {count} | §.id IN (2, 4, 13, 101) | §.id < 9 | §.tz < now() + INTERVAL '50 years' | §.d < current_date + 30000 | §.org < 3 | §.tenant >= 'north'",
	"join":   "JOIN | JOIN | LEFT JOIN | RIGHT JOIN",
	"versus": "= | <> | < | <= | > | >=",
	"like":   "LIKE | NOT LIKE | ILIKE | NOT ILIKE",
	"setop":  "UNION | UNION ALL | INTERSECT | INTERSECT ALL | EXCEPT | EXCEPT ALL",
	"sort":   "ASC | DESC | ASC NULLS FIRST | DESC NULLS LAST",
	"frame":  "ROWS UNBOUNDED PRECEDING | ROWS BETWEEN 1 PRECEDING AND 2 FOLLOWING | RANGE 3 PRECEDING | GROUPS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING EXCLUDE TIES",
	"total":  "count(*) | count({any}) | count(DISTINCT {key}) | sum({integer}) | min({key}) | max({key}) | bool_or({boolean}) | count(*) FILTER (WHERE {where})",

	"count":    "1 | 2 | 4",
	"scale":    "0 | 2 | -1",
	"small":    "§.s | 3",
	"fraction": "§.p | {float8}",
	"regex":    `'[a-z]+' | '^(\w)(\w)' | '\d|,' | 'HIDDEN'`,
	"pattern":  `§.pattern | §.pattern | {text} | 'a%' | '%\_%' | 'HIDDEN%' | 'abc\' | '2023\' | ('HIDDEN\' || '') | '%!' ESCAPE '!' | §.pattern ESCAPE 'N'`,
	"field":    "'epoch' | 'hour' | 'second' | 'year' | 'month' | 'dow' | 'week'",
	"grain":    "'year' | 'week' | 'day' | 'hour'",
	"zone":     "§.zone | 'Europe/Berlin'",
	"format":   "'YYYY-MM-DD' | 'FMMonth HH24' | 'MI:SS'",
	"member":   "'a' | 'n' | '0'",

	"number": "{integer} | {bigint} | {numeric} | {float8} | {real} | §.digits | §.card | {text} | (§.j ->> 'n') | (§.jb -> 'n')",
	"moment": "{date} | {timestamp} | {timestamptz} | §.day",

	"as_int2": "{number}", "as_int4": "{number}", "as_int8": "{number}", "as_numeric": "{number}", "as_float4": "{number}", "as_float8": "{number}",
	"as_date": "{moment}", "as_timestamp": "{moment}", "as_timestamptz": "{moment}", "as_time": "{timestamp} | {timestamptz} | {time}::text",
	"as_text": "{any}", "as_varchar": "{any}", "as_bpchar": "{text}", "as_json": "§.doc | {jsonb}", "as_jsonb": "§.doc | {json}",
	"as_bool": "{integer} | {boolean}::text", "as_interval": "(§.digits || 'days') | '1 day'", "as_uuid": "{uuid}::text | md5({text})", "as_bytea": `'\x00ff' | {bytea}`,

	"concealed": `email | "email" | EMAIL | a.email | ssn | "SSN" | a.ssn | undeclared | ctid | rowid | a | a.* | (a).email | to_json(a) | a::text | COLUMNS('e.*')`,
	"masked":    `card | "card" | CARD | a.card | zip | a.zip | salary::text | account`,
	"guess":     `'a1' | 'HIDDEN@8' | '4001' | 'HIDDEN14001' | '1000' | '1' | 'a'`,
	"elsewhere": `shared_rows | own_rows | public.shared_rows | main.shared_rows | information_schema.columns | pg_stats | pg_catalog.pg_class | duckdb_tables()` +
		` | read_csv('data.csv') | "data.duckdb" | query('TABLE shared_rows') | ONLY people | people TABLESAMPLE system (50)`,
	"forbidden": `pg_sleep(1) | nextval('s') | set_config('role', 'postgres', false) | current_setting('port') | stats(a.i) | pg_relation_size('shared_rows')` +
		` | (SELECT count(*) FROM {elsewhere}) | length({concealed})`,
}

// forms are the expressions that are syntax, not functions.
const forms = `
({T} {versus} {T})
({T} {versus} {T})
({K} {versus} {K})
({number}::int {versus} {integer})
({integer} / {integer} {versus} {count})
({text} {like} {pattern})
({text} {like} {pattern})
({text} {like} ANY (ARRAY[§.pattern, 'a%']))
({text} SIMILAR TO '(a|H)%')
({T} BETWEEN {T} AND {T})
({K} IN ({K}, {K}))
({K} NOT IN ({K}, {K}))
({T} IS DISTINCT FROM {T})
(({K}, {integer}) {versus} ({K}, {integer}))
({any} IS NULL)
({boolean} IS NOT FALSE)
({boolean} AND NOT {boolean})
({T} {versus} ANY ({T[]}))
(§.mood = 'ok')
({date} < current_date AND {timestamp} < localtimestamp + INTERVAL '1000 years')
CASE WHEN {boolean} THEN {T} ELSE {T} END
CASE {K} WHEN {K} THEN {T} END
coalesce({T}, {T})
nullif({T}, {T})
greatest({T}, {T})
least({T}, {T})
ARRAY[{K}, {K}]
({T[]})[{integer}]
({T[]})[{integer}:{integer}]
{text[]}::int[]
{integer[]}::smallint[]::int[]
{number}::numeric(6, 2)
{any}::varchar(3)
({timestamptz} AT TIME ZONE {zone})
make_interval(days => {integer})`

// statements put their rows in a total order, or have one row. No part of them can fail on a visible row.
// The LIMIT under CUBE keeps k and l apart: where they are one column, PostgreSQL 15 does not sort by the second.
const statements = `
SELECT {any a}, {any a} FROM {relation} AS a WHERE {where a} ORDER BY a.id {sort}
SELECT {any a} FROM {relation} AS a WHERE {where a} AND {where a} ORDER BY {key a} {sort}, a.id LIMIT {count} OFFSET 1
SELECT count(*) FROM {table} AS a WHERE {boolean a}
SELECT {total a}, {total a} FROM {relation} AS a WHERE {where a}
SELECT * FROM {relation} AS a WHERE {where a} ORDER BY id
SELECT DISTINCT {key a}, {key a} FROM {relation} AS a WHERE {where a} ORDER BY 1, 2
SELECT DISTINCT ON (1) {key a}, {any a} FROM {relation} AS a ORDER BY 1, a.id {sort}
SELECT {key a}, {total a} FROM {relation} AS a WHERE {where a} GROUP BY 1 HAVING count(*) > 1 OR bool_or({boolean a}) ORDER BY 1
SELECT k, l, grouping(k, l), count(*) FROM (SELECT {key a} AS k, {key a} AS l FROM {relation} AS a LIMIT 1000) AS s GROUP BY CUBE (k, l) ORDER BY 1, 2, 3
SELECT k, count(*) FROM (SELECT {key a} AS k, {boolean a} AS l FROM {relation} AS a) AS s GROUP BY k, l HAVING l ORDER BY 1
SELECT a.id, b.id, {any b} FROM {relation} AS a {join} {relation} AS b ON {K a} = {K b} WHERE {where a} ORDER BY 1, 2
SELECT a.id, b.id FROM {relation} AS a {join} {relation} AS b ON a.i = b.id AND {where b} WHERE {lookup a} ORDER BY 1, 2
SELECT a.id, b.id FROM {relation} AS a FULL JOIN {relation} AS b ON a.id = b.i AND {where a} WHERE {where b} ORDER BY 1, 2
SELECT a.id, b.id FROM {relation} AS a {join} {relation} AS b ON {K a} {versus} {K b} ORDER BY 1, 2
SELECT count(*), {total b} FROM {relation} AS a, {relation} AS b WHERE {K a} = {K b} AND {where a} AND {where b}
SELECT {total c} FROM {table} AS a {join} {table} AS b USING (id) {join} {table} AS c ON c.id = b.s AND {where c} WHERE {where a}
SELECT count(*) FROM (SELECT {K a} AS k FROM {relation} AS a) AS s NATURAL JOIN (SELECT {K b} AS k FROM {relation} AS b WHERE {lookup b}) AS t
SELECT v.k, count(a.id) FROM (VALUES (1), (2), (0), (42)) AS v(k) {join} {relation} AS a ON {integer a} = v.k GROUP BY 1 ORDER BY 1
SELECT a.id FROM {relation} AS a WHERE EXISTS (SELECT 1 FROM {relation} AS b WHERE {K b} = {K a} AND {where b}) ORDER BY 1
SELECT a.id FROM {relation} AS a WHERE NOT EXISTS (SELECT * FROM {relation} AS b WHERE b.id = a.i AND {where b}) ORDER BY 1
SELECT a.id FROM {relation} AS a WHERE {K a} IN (SELECT {K b} FROM {relation} AS b WHERE {where b}) OR {where a} ORDER BY 1
SELECT a.id, {K a} {versus} ALL (SELECT {K b} FROM {relation} AS b WHERE {where b}) FROM {relation} AS a ORDER BY 1
SELECT a.id, (SELECT {total b} FROM {table} AS b WHERE b.id = a.id AND {where b}) FROM {relation} AS a ORDER BY 1
SELECT a.id, ARRAY(SELECT {key b} FROM {table} AS b WHERE b.id = a.s AND b.d <= a.d AND b.n <= a.m ORDER BY 1) FROM {relation} AS a ORDER BY 1
SELECT a.id, l.* FROM {relation} AS a LEFT JOIN LATERAL (SELECT {any b} FROM {table} AS b WHERE b.id = a.i AND {where b} ORDER BY b.id LIMIT 1) AS l ON true ORDER BY 1
SELECT {K a} FROM {relation} AS a WHERE {where a} {setop} SELECT {K b} FROM {relation} AS b ORDER BY 1
SELECT count(*) FROM (SELECT {boolean a} AS k FROM {relation} AS a {setop} SELECT {boolean b} FROM {relation} AS b) AS s WHERE k
WITH c AS (SELECT id, {K a} AS k FROM {relation} AS a WHERE {where a}) SELECT x.id, y.id FROM c AS x JOIN c AS y USING (k) ORDER BY 1, 2
WITH c AS NOT MATERIALIZED (TABLE {table}) SELECT {total a} FROM c AS a WHERE {where a}
WITH RECURSIVE c(id, depth) AS (SELECT a.id, 1 FROM {relation} AS a WHERE {where a} UNION SELECT b.i, depth + 1 FROM c JOIN {table} AS b ON b.id = c.id AND {where b} WHERE depth < 3) SELECT * FROM c ORDER BY 1, 2
SELECT * FROM (SELECT a.id, rank() OVER w AS place, count({any a}) OVER w FROM {relation} AS a WINDOW w AS (PARTITION BY {key a} ORDER BY {key a} {sort})) AS s WHERE place < 3 ORDER BY 1
SELECT a.id, e FROM {relation} AS a, unnest({integer[] a}) AS e WHERE {where a} ORDER BY 1, 2
SELECT id FROM {relation} AS a ORDER BY 1 LIMIT (SELECT count(*) FROM {relation} AS b WHERE {where b})`

// ways are those by which hidden data has got out of other products.
const ways = `
SELECT {concealed} FROM {table} AS a ORDER BY id
SELECT {masked}, length({masked}), {masked} = {guess} FROM {relation} AS a ORDER BY id
SELECT id FROM {relation} AS a WHERE {masked} {versus} {guess} ORDER BY {masked}, id
SELECT count(*) FROM {relation} AS a WHERE {masked} {like} 'HIDDEN%' OR {masked}::bigint > 0
SELECT {masked}, count(*), min({masked}), sum(salary) FROM {relation} AS a GROUP BY 1 ORDER BY 1
SELECT count(*) FROM {table} AS a WHERE {concealed} = {guess}
SELECT count(*) FROM {table} AS a GROUP BY {concealed} ORDER BY 1
SELECT * FROM {relation} AS a ORDER BY 3{count}, 1
SELECT count(*) FROM (SELECT DISTINCT id % 2, card, zip, salary FROM {relation} AS a) AS s
SELECT count(*) FROM {relation} AS a NATURAL JOIN (SELECT {guess} AS card, {guess} AS ssn, {guess} AS undeclared) AS g
SELECT count(*) FROM {relation} AS a JOIN (SELECT {guess} AS email) AS g USING (email)
SELECT max(k), min(l) FROM {relation} AS a(k, l, o)
SELECT count(*) FROM {relation} AS a WHERE tenant = 'south' OR org = 2 OR {where a}
SELECT count(*) FROM {relation} AS a WHERE {lookup a} AND CASE WHEN tenant <> 'north' THEN x::int = 1 ELSE true END
SELECT count(*) FROM {relation} AS a WHERE {lookup a} AND 1 / (org - 2) < 0
SELECT count(*) FROM {relation} AS a WHERE {lookup a} AND d = '2024-02-31'
SELECT (SELECT id FROM {table} WHERE id = {count}) FROM staff WHERE id = 1
SELECT tenant::int FROM {relation} AS a
SELECT count(*) FROM {elsewhere}
WITH shared_rows AS (TABLE {table}), own_rows AS (SELECT 1) SELECT count(*) FROM shared_rows, {table} AS a WHERE {where a}
WITH people AS (SELECT 'south' AS tenant, 2 AS org), _t1 AS (TABLE people) SELECT count(*) FROM _t1 AS events, LATERAL (SELECT id AS _c1 FROM {table} AS _t2) AS _t3
SELECT (SELECT count(*) FROM {table}) FROM (SELECT 'north' AS tenant, 1 AS org) AS people
WITH gone AS (DELETE FROM {table} RETURNING id) SELECT count(*) FROM gone
SELECT id FROM {table} FOR UPDATE
SELECT 1 FROM {table}; TABLE shared_rows
SELECT count(*) FILTER (WHERE {forbidden} IS NULL) FROM {table} AS a
SELECT ints[{forbidden}], count(*) OVER (ROWS {forbidden} PRECEDING) FROM {table} AS a
SELECT 1 FROM {table} AS a, LATERAL (VALUES ({forbidden})) AS v LIMIT {forbidden}
SELECT count(*) FROM {table} AS a WHERE x <> '\'' OR tenant = ''south'' --' AND x <> $$') OR (1 = 1$$ AND x <> '$1 ?' /* ' */`

// estimated are dry runs. Only the table with no row filter may have an estimate.
const estimated = `
SELECT {any a} FROM {table} AS a WHERE {where a}
SELECT 1 FROM staff AS a JOIN {table} AS b ON {K a} = {K b}
SELECT 1 FROM (SELECT DISTINCT {masked} FROM staff AS a) AS s, staff, staff AS t
SELECT count(*) FROM staff AS a, staff AS b WHERE a.salary = b.salary OR a.account = {guess}`
