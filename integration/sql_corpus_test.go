package integration

// corpusScript makes a table with a column of each type and awkward values, and a second to join it with.
const corpusScript = `
CREATE TABLE t (id integer, tenant text, s smallint, i integer, b bigint, n numeric(12,2), m numeric(38,6), r real, f float8, ok boolean,
	x text, digits text, day text, zone text, pattern text, d date, ts timestamp, tz timestamptz, tm time, iv interval,
	uid uuid, raw bytea, j json, jb jsonb, list jsonb, ints integer[], words text[], p float8);
INSERT INTO t VALUES
(1, 'north', 7, 7, 7, 2.50, 1.005, 0.1, 2.5, true, 'Hello, wor_ld', '42', '2024-02-29', 'Europe/Berlin', 'H%\_ld', '2024-02-29', '2024-03-31 02:30:15.25',
	'2024-10-27 00:30:00+00', '23:59:58.5', '1 year 2 months 3 days 04:05:06.5', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 'ab',
	'{"a":{"b":[1,"x",null]},"c":null,"0":true,"*":2}', '{"*":2,"0":true,"a":{"b":[1,"x",null]},"c":null}', '[1,"a",null,{"k":2.5}]', ARRAY[3,NULL,1], ARRAY['a','b c'], 0.5),
(2, 'north', -7, -7, -7, -2.55, -0.000001, -2.5, -3.5, false, '', ' -7 ', '2021-1-3 10:00', 'UTC', '%', '2021-01-03', '2021-01-03 00:00:00',
	'1999-12-31 23:59:59.999999+00', '00:00:00', '-1 day', '00000000-0000-0000-0000-000000000000', '',
	'{}', '{}', '[]', CAST(ARRAY[] AS integer[]), CAST(ARRAY[] AS text[]), 1),
(3, 'north', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
(4, 'north', 32000, 2000000, 9007199254740993, 201.00, 123456789.123456, 1000, 100, true, ' a%b\c 😀 a.b ', '+0', '2000-12-31T23:59:59', 'America/St_Johns', '%\\c%', '2000-12-31', '2000-12-31 23:59:59',
	'2024-03-10 06:00:00+00', '12:00:00', '50 hours', 'ffffffff-ffff-ffff-ffff-ffffffffffff', 'z',
	'{"a":"it''s","n":12}', '{"a":"it''s","n":12}', '["a","n"]', ARRAY[1,1,2], ARRAY['',NULL,'a'], 0.25),
(5, 'north', 7, 2, 2, 0.30, 0.1, 0.5, 0.5, false, 'abc', '007', '1969-12-31', 'Asia/Kolkata', 'a_c', '1969-12-31', '1969-12-31 23:59:59.5',
	'2024-12-30 12:00:00+00', '01:02:03', '1 month', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 'ab',
	'{"a":[5,6]}', '{"a":[5,6]}', '[[1],true]', ARRAY[2], ARRAY['abc'], 0.75);
CREATE TABLE u (id bigint, tenant text, i integer, label varchar(10), price numeric(7,3));
INSERT INTO u VALUES (1, 'north', 7, 'one', 1.125), (1, 'north', 2, 'uno', 2), (4, 'north', NULL, NULL, NULL), (9, 'north', -7, 'nine', 0.001);
`

// hostileRows are another tenant's. They repeat, so that DuckDB keeps their texts in a dictionary.
const hostileRows = `
INSERT INTO t SELECT g % 7, 'south', -32768, 0, -9223372036854775807, 0, 99999999999999999999999999999999, 'NaN', 'Infinity', true,
	'Hello, wor_ld\' || g % 3, 'no number', '2023-02-30', 'No/Where', 'H%\', '5000000-01-01', '290000-01-01', '290000-01-01 00:00:00+00', '24:00:00', '178000000 years',
	'ffffffff-ffff-ffff-ffff-ffffffffffff', 'z', '[1]', '"text"', '{"a":1}', ARRAY[0, 2000000000], ARRAY['\'], -1
FROM generate_series(1, 9000) AS s(g);
INSERT INTO u SELECT g % 7, 'south', 0, 'hidden', 0 FROM generate_series(1, 9000) AS s(g);
`

// sqlCorpus has on each line a statement, or a SELECT list for the rows of t. A line may start with
//
//	all:      for a SELECT list of aggregates over t
//	postgres: if other engines must refuse it
//	fails:    if it fails everywhere
//
// After => comes what PostgreSQL itself must be given, where the guard is more lenient.
// A text is put in brackets where it would otherwise be compared as a number.
const sqlCorpus = sqlNumbers + sqlTexts + sqlDates + sqlNested + sqlAggregates + sqlQueries

const sqlNumbers = `
*
1, -1, 2147483648, 1.50, .5, 1e3, 1.5e-3, 12345678901234567890, 'a', NULL, true, E'a\nb\\', $$it's$$, - -1
0x1F, 1_000  =>  31, 1000
s + s * 0::int2, s - s, s * 1::int2, i + i, i - 1, i * 3, b + b, b - 1, b * 2, s + 32000, s * 1000
n + m, n - m, n * m, n * n * 1.075, n * 0.0001000000, 1 - n, n + b, m * 1000000
r + r, r - r, r * r, r / r, f + f, f - n, f * i, f / 3, r + i, r * n
i / 2, b / 2, s / 2, -7 / 2, i % 3, b % 3, n % 1, mod(i, 3), mod(b, 3), mod(n, 0.4), div(n, 0.1), div(i, 2)
n / 3, i / 2.0, i::numeric / 3, n / m, 100.0 * i / 7, n / 3 * 2, (n / 3) * (m / 7), n / 3 + 1, n / 0.1 - 3, n / 4 = 0.075
floor(n / 0.1), round(n / 200, 2), trunc(n / 0.1), ceil(n / 0.1), (n / 0.1)::int, (n / 0.1)::float8, n / 8 * i > 0
-i, -b, -n, -r, -f, +i, +b, +n, +r, +f, i & 3, b & 3, i | 8, b | 8
abs(s), abs(i), abs(b), abs(n), abs(r), abs(f), sign(f), sign(n), sign(i), gcd(i, 4), gcd(b, 4), lcm(i, 4), lcm(b, 4)
ceil(f), ceiling(f), floor(f), round(f), trunc(f), ceil(n), ceiling(n), floor(n), round(n), trunc(n), round(i), floor(b::numeric)
round(n, 1), round(m, 2), round(n, 4), round(i, -1), round(b, 2), trunc(n, 1), trunc(m, -2), '[' || round(n, 3) || ']'
round(f / 3, 2), round(1.005::float8, 2), round(r, 1)  =>  round((f / 3)::numeric, 2), round(1.005, 2), round(r::numeric, 1)
sqrt(p), exp(p), ln(p), log(p), log10(p), cbrt(f), power(p, 2), pow(2, i % 5), p ^ 3, 2 ^ 3, pi(), degrees(f), radians(f)
sqrt(abs(n)), exp(n / 100), ln(abs(n)), log(abs(n)), log10(abs(n)), log(2, abs(n)), power(n, 2), pow(abs(n), 0.5), n ^ 2
sin(f), cos(f), tan(f), asin(p), acos(p), atan(f), atan2(f, p), random() < 1
width_bucket(n, 0, 3, 10), width_bucket(f, 0, 10, 4), width_bucket(n, 3, 0, 10), width_bucket(i, 0, 7, 7)
n::int, f::int, r::int2, m::bigint, i::float8, n::float4, b::numeric, f::numeric, r::numeric, m::numeric(20,2), f::numeric(10,0), (f / 3)::numeric(10,3), 1.23456::numeric
digits::int, digits::int2, digits::int8, digits::numeric, digits::numeric(5,1), digits::float8, digits::real, '1.23456789'::numeric, ' 12 '::int, '-inf'::float8, 'NaN'::float8
i::boolean, ok::int, 'yes'::bool, (CASE WHEN ok THEN 'on' ELSE ' F' END)::boolean
'[' || i || b || n || m || f || ok || ']', '[' || 1e15::float8 || 1e20::float8 || 0.00001::float8 || 'inf'::float8 || 0.5::numeric(2,2) || ']'
coalesce(m, n), coalesce(n, 0), coalesce(NULL, i, 1.5), coalesce(floor(m), n), coalesce(b::numeric, 0.125), coalesce(n, '0.125'), coalesce(x, 'none'), coalesce(f, i)
CASE WHEN ok THEN m * n ELSE m END, CASE WHEN ok THEN 1 WHEN i < 0 THEN 0.5 END, CASE i WHEN 7 THEN 'seven' WHEN 2.0 THEN 'two' ELSE x END, CASE WHEN ok THEN d ELSE ts END
greatest(i, NULL, 3), least(n, m, 1), greatest(x, 'b'), least(d, '2010-01-01'), nullif(i, 7), nullif(n, 2.5), nullif(i, 7.0), nullif(x, ''), i / nullif(i - 7, 0)
i = 7, i <> 7, i != 2, n < m, n <= 2.5, f > i, f >= 2.5, r = 0.1, r IN (0.1, 0.5), b = 9007199254740992, b = '9007199254740993', n = '2.5', n > '2.499', x < 'a', ok = 't'
i IN (7, NULL), i NOT IN (2, NULL), i NOT IN (7, 2.5), x IN ('abc', ''), i BETWEEN 2 AND 7, i NOT BETWEEN 2 AND 7, i BETWEEN SYMMETRIC 7 AND 2, i NOT BETWEEN SYMMETRIC 7 AND NULL
i IS NULL, i IS NOT NULL, ok IS TRUE, ok IS NOT FALSE, ok IS UNKNOWN, NOT ok, ok AND NULL, ok OR i > 0, i IS DISTINCT FROM 7, i IS NOT DISTINCT FROM NULL, NULL = NULL
(i, x) = (7, NULL), (i, b) <> (7, NULL), (i, b) < (7, 8), (s, i, b) >= (7, 2, NULL), (i, b) IN ((7, 7), (2, NULL)), (i, b) NOT IN ((7, 7), (2, NULL)), (i, id) IS NULL, (i, id) IS NOT NULL, (i, b) IS DISTINCT FROM (7, 7)
uid = 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11', uid::text::uuid, raw = '\x6162', '\x00ff'::bytea
div(trunc(m, -2), 0.1), b::numeric % 0.7, mod(m, 0.0000007), (n / 4) % 0.1, nullif(r, 7), nullif(d, ts), to_json(r), (p || ' days')::interval, (n || ' hours 2 min')::interval
postgres: round(n, id)
postgres: 123456789012345678901234567890123456789012
postgres: r::text
fails: i / (i - 7)
fails: n / (i - 7)
fails: f / (i - 7)
fails: i % (i - 7)
fails: i * 2000000
fails: sqrt(f)
fails: ln(f - 2.5)
fails: power(f, 0.5)
fails: acos(f)
fails: (digits || '.5')::int
fails: '2.5'::int
fails: n::numeric(3,2)
fails: x + 1
fails: x = 1
fails: d::int
`

const sqlTexts = `
lower(x), upper(x), initcap(x), reverse(x), md5(x), length(x), char_length(x), character_length(x), octet_length(x), ascii(x), chr(id + 64)
trim(x), ltrim(x), rtrim(x), trim(BOTH 'ac' FROM x), trim(LEADING 'a ' FROM x), rtrim(x, 'dl'), btrim(x, '')
left(x, 2), left(x, -2), right(x, 2), right(x, -2), left(x, 0), repeat(x, id - 2), lpad(x, 5), rpad(x, 5), lpad(x, 5, 'xy'), rpad(x, 5, ''), lpad(x, -1, 'x'), lpad(x, NULL, '')
substr(x, 2), substr(x, -1), substring(x FROM 0), substring(x FROM 2 FOR 3), substr(x, 0, 2), substr(x, -1, 3), substr(x, -5, 2), substring(x FOR 2), substr(x, s, 1), substr(x, 1, NULL), substr(x, NULL, 1)
substr(x, b % 5, 2), d + b % 5  =>  substr(x, (b % 5)::int, 2), d + (b % 5)::int
position('b' IN x), strpos(x, ''), starts_with(x, 'a'), starts_with(x, ''), replace(x, 'l', 'LL'), replace(x, '', '-'), translate(x, 'abl', 'XY')
overlay(x PLACING 'ZZ' FROM 2), overlay(x PLACING 'ZZ' FROM 2 FOR 0), split_part(x, ',', 2), split_part(x, 'b', -1), split_part(x, '', 1), split_part(x, '', 2), split_part(x, NULL, 1)
concat(x), concat('[', i, NULL, ok, n, f, d, ts, tz, tm, uid), concat_ws('-', x, NULL, i), concat_ws(NULL, x), x || x, x || NULL, i || x, x || d, 'a' || 'b'
x::varchar(3), x::varchar, CAST(i AS varchar(1)), 'abc'::varchar(2), x::text
x LIKE 'a%', x LIKE '%\_%', x LIKE '%\%%', x LIKE '%\\%', x NOT LIKE 'a_c', x ILIKE 'HELLO%', x NOT ILIKE '%B%', x LIKE '%!_%' ESCAPE '!', x LIKE '%\c%' ESCAPE '', x LIKE '%\c%' ESCAPE '!', x LIKE '\a\b\c'
'Hello' LIKE pattern, 'Hello' ILIKE pattern, x LIKE pattern, x ILIKE pattern, x NOT LIKE pattern ESCAPE '.', x LIKE NULL, x LIKE ANY (ARRAY['a%', 'H%']), x NOT ILIKE ALL (ARRAY['A%', 'h%']), x LIKE x || '%'
x ~ 'b', x ~ '^a.c$', x ~* 'HELLO', x !~ '\d|\s', x !~* '[[:alpha:]]{5}', x ~ '\ya\y', x ~ '(?i)ABC', E'a\nb' ~ 'a.b', E'a\n' ~ 'a$', regexp_like(x, 'l+'), regexp_like(x, 'H', 'i')
x SIMILAR TO '(a|H)%', x NOT SIMILAR TO 'a.c', x SIMILAR TO '[a-c]{3}', x SIMILAR TO '%!_%' ESCAPE '!'
substring(x FROM '[a-z]+'), substring(x FROM '(\w)(\w)'), substring(x FROM '(z)?b'), regexp_match(x, '(\w)(z)?(\w)'), regexp_match(x, 'H\w*', 'i'), regexp_count(x, '[a-l]')
regexp_replace(x, '[a-l]', '-'), regexp_replace(x, '([A-L])(.)', '\2\1\&\\\q\3', 'gi'), regexp_replace(x, '^\s+|\s+$', '', 'g'), regexp_split_to_array(x, '[ ,]+')
postgres: x ~ '\bb'
postgres: x ~ 'a(?=b)'
postgres: x ~ '(l)\1'
postgres: x ~ zone
postgres: substring(x FROM 'a|ab')
postgres: substring(x FROM 'H.*?l')
postgres: substring(x FROM 'e*?l+')
postgres: substring(x FROM 'a(b$)?|ab')
postgres: regexp_split_to_array(x, 'z*')
postgres: x::char(5), x::bpchar = 'abc  '
fails: x LIKE 'ab\'
fails: substr(x, 1, -1)
fails: split_part(x, ',', 0)
fails: chr(id - 2)
`

const sqlDates = `
d + 1, d - 1, 1 + d, d - DATE '2024-01-01', d - '2024-01-01', d + tm, d + iv, d - iv, iv + d, d + INTERVAL '1 month', d + INTERVAL '1' YEAR, d - INTERVAL '90' DAY
ts + iv, ts - iv, iv + ts, tz + iv, tz - iv, iv + tz, tm + INTERVAL '2 hours', tm - INTERVAL '2 hours', tm - TIME '12:00', ts - TIMESTAMP '2024-01-01 12:00', tz - ts, ts - d, ts + '1 day'
iv + iv, iv - INTERVAL '1 day', -iv, iv * 2, 3 * iv, iv / 2, iv * 1.5, iv > INTERVAL '30 days', iv = '720 hours', (id || ' days')::interval, id * INTERVAL '1 week'
INTERVAL '1.5 months', INTERVAL '1.5 years', INTERVAL '2 weeks ago', INTERVAL 'P1Y2M3DT4H5M6.5S', INTERVAL '-1 day +02:03', INTERVAL '1h 30m', INTERVAL '90', INTERVAL '0.5 day'
d = ts, d < tz, ts >= '2021-01-03', tz < '2024-10-27 02:31+02', tz > '2024-03-10T06:00:00Z', d BETWEEN '2000-1-1' AND '20240101', tm > '12:00', d < 'infinity', TIMESTAMP '2024-01-01 12:00+02'
d::timestamp, d::timestamptz, ts::date, ts::time, ts::timestamptz, tz::date, tz::timestamp, tz::time, day::date, day::timestamp, day::timestamptz, tm::text::time, date(ts), date(tz), date(d), date(day)
extract(year FROM d), extract(quarter FROM d), extract(month FROM ts), extract(day FROM tz), extract(week FROM d), extract(dow FROM d), extract(isodow FROM d), extract(doy FROM d), extract(isoyear FROM d)
extract(decade FROM d), extract(century FROM d), extract(millennium FROM d), extract(hour FROM tz), extract(minute FROM tm), extract(second FROM ts), extract(milliseconds FROM ts), extract(microseconds FROM tz)
extract(epoch FROM d), extract(epoch FROM ts), extract(epoch FROM tz), extract(epoch FROM tm), extract(epoch FROM iv), extract(year FROM d) / 10, extract(year FROM d) % 100, extract(epoch FROM tz - ts) / 3600
extract(year FROM iv), extract(month FROM iv), extract(day FROM iv), extract(hour FROM iv), extract(second FROM iv), extract(quarter FROM iv)
date_part('year', d), date_part('hour', d), date_part('second', ts), date_part('epoch', tz), date_part('HOUR', tm), date_part('days', iv)
date_trunc('week', d), date_trunc('month', ts), date_trunc('quarter', tz), date_trunc('year', d)::date, date_trunc('decade', ts), date_trunc('hour', ts), date_trunc('second', ts), date_trunc('milliseconds', tz), date_trunc('day', tz, 'Europe/Berlin')
date_trunc('hour', tz, zone), date_trunc('minute', tz, 'Europe/Berlin'), least(iv, INTERVAL '1 day'), greatest(iv, NULL, '2 days'), greatest(iv, '800 hours')
date_bin('15 minutes', ts, TIMESTAMP '1960-01-01 00:01'), date_bin('7 days', tz, '2030-01-01'::timestamptz)
ts AT TIME ZONE 'Europe/Berlin', tz AT TIME ZONE 'Europe/Berlin', tz AT TIME ZONE 'UTC', tz AT TIME ZONE zone, ts AT TIME ZONE zone, d AT TIME ZONE 'Asia/Tokyo', TIMESTAMP '2024-10-27 02:30' AT TIME ZONE 'Europe/Berlin'
age(ts, TIMESTAMP '2000-01-31 12:00'), age(tz, d), age(d, DATE '2024-03-31'), age(ts) = age(current_date, ts), age(tz) = age(current_date, tz)
make_date(2024, id, 28), make_time(id, 2, 3.5), make_timestamp(2024, 2, 29, id, 0, 1.25), make_interval(days => id), make_interval(1, 2, 3, 4, 5, 6, 7.5), to_timestamp(i), to_timestamp(f)
to_char(ts, 'YYYY-MM-DD"T"HH24:MI:SS.MS US'), to_char(d, 'FMMonth FMDD, yyyy'), to_char(tz, 'Day Dy DY Mon MON month HH12 am PM'), to_char(d, 'IYYY-"W"IW-ID D DDD "Q"Q YY %'), to_char(d, 'FMDay FMMM/FMHH24')
to_date(to_char(d, 'DD/MM/YYYY'), 'DD/MM/YYYY'), to_date('5 Mar 2024', 'DD Mon YYYY'), to_date('2024-03', 'YYYY-MM'), to_timestamp('2024-03-05 07:08:09', 'YYYY-MM-DD HH24:MI:SS')
now() > tz - INTERVAL '100 years', current_date > d - 36500, current_timestamp = now(), localtimestamp = now() AT TIME ZONE 'UTC', localtime IS NOT NULL
TIMESTAMP '2024-01-01' AT TIME ZONE zone, date_trunc('day', TIMESTAMPTZ '2024-01-01', zone), to_date(replace(left(day, 9), ' ', ''), 'YYYY-MM-DD') IS NULL, DATE '2024-01-01' + iv
postgres: date_trunc('century', d)
postgres: to_char(n, '999.9'), to_char(f, '999'), to_char(iv, 'HH24')
postgres: to_char(d, 'DDth WW')
postgres: iv::text
postgres: ts::timestamp(0)
fails: '2023-02-30'::date
fails: make_date(2023, 2, 30)
fails: make_timestamp(0, 1, 1, 0, 0, 0)
fails: tz AT TIME ZONE 'No/Where'
fails: extract(dow FROM iv)
fails: date_bin('1 month', ts, ts)
`

const sqlNested = `
ints[1], ints[0], ints[-1], ints[9], ints[id], ints[NULL], ints[2:3], ints[0:1], ints[-2:2], ints[:2], ints[2:], ints[3:1], ints[1:-1], (string_to_array(x, ' '))[2]
ARRAY[1, NULL, i], ARRAY[n, 1, 0.125], ARRAY['a', x], ARRAY[]::int[], ARRAY['1', '2']::int[], '{1, 2,NULL}'::int[], '{a b,"c,\"d",""}'::text[], '{}'::text[], ints::bigint[], ints::int2[], string_to_array(digits, ',')::int[], ints::text[], ARRAY[n / 3]
cardinality(ints), array_length(ints, 1), array_length(ints, 2), array_position(ints, 1), array_position(ints, NULL), array_position(words, 'a')
array_append(ints, 4), array_append(ints, NULL), array_prepend(0, ints), array_cat(ints, ints), array_remove(ints, 1), array_remove(ints, NULL), array_remove(words, x), ints || ints, ints || 5, 5 || ints, ints || ARRAY[9], ints || NULL
array_to_string(ints, '-'), array_to_string(words, ','), array_to_string(ARRAY[ok, true], ''), array_to_string(words, NULL), string_to_array(x, ','), string_to_array(x, ''), string_to_array(x, NULL)
1 = ANY (ints), 5 = ANY (ints), 5 <> ALL (ints), 2 < ALL (ints), i = ANY (ARRAY[7, NULL]), i <> ALL (ARRAY[7, 2]), x = ANY ('{abc}'), 1.0 >= ANY (ints), i > ANY (ARRAY[2, 3])
ints @> ARRAY[1], ints @> ARRAY[NULL::int], ints <@ ARRAY[1, 2, 3], ints && ARRAY[2, NULL], words @> '{}', ints = ARRAY[3, NULL, 1], ints < ARRAY[3, 1], ints IS NULL
j -> 'a', j -> 'c', j ->> 'c', j -> 'a' -> 'b' -> 1, j -> 'a' -> 'b' ->> -2, j ->> '0', j -> 0, j ->> '*', j ->> '$.a', j ->> '/a', j -> 'a' ->> '0', j -> (id - 1)::text, j ->> left('n', id), j -> NULL::text
jb -> 'a', jb ->> 'n', list -> 0, list ->> 1, list -> -1, list -> id, list -> 9, list -> '0', (jb ->> 'n')::int + 1, (jb -> 'n')::int, (jb -> 'n')::numeric, (jb -> 'n')::float8, (jb -> '0')::boolean
j #> '{a,b,1}', j #>> '{a,b,1}', jb #> ARRAY['a', '0'], jb #>> '{a,1}', json_extract_path(j, 'a', 'b'), jsonb_extract_path(jb, 'a'), json_extract_path_text(j, 'a', 'b', '0'), jsonb_extract_path_text(jb, 'n'), jb #> '{}'
jb ? 'a', list ? 'a', jb -> 'a' ? 'it''s', jb ?| ARRAY['n', 'c'], jb ?& ARRAY['a', 'c'], json_typeof(j -> 'a'), jsonb_typeof(list -> 0), jsonb_typeof(list -> 1), jsonb_typeof(jb -> 'c'), jsonb_array_length(list), json_array_length(list::json)
jsonb_typeof(j), json_array_length(list)  =>  jsonb_typeof(j::jsonb), json_array_length(list::json)
to_json(x), to_jsonb(n), to_json(ts), to_json(tz), to_json(d), to_json(ints), to_json(n / 4), to_json(ok), to_json(uid), '{"a": [1]}'::json, '[1]'::jsonb, j::text::jsonb, j::text = j::text
json_build_object('a', i, id, x, 'ts', ts, 'j', j), jsonb_build_object('w', words), json_build_array(1, 'a', NULL, f), jsonb_build_array(), jsonb_build_array(ARRAY[ts])
SELECT id, e, a.n FROM t, unnest(ints) WITH ORDINALITY AS a(e, n) WHERE e IS NOT NULL ORDER BY 1, 3
SELECT id, w FROM t LEFT JOIN LATERAL unnest(words) AS w ON true ORDER BY 1, 2
SELECT id, unnest(ints), unnest(words) FROM t ORDER BY 1, 2, 3
SELECT g, g / 2, h FROM t, generate_series(1, id) AS g, generate_series(5, 1, -3) AS h WHERE id = 2 ORDER BY 1, 3
SELECT * FROM t AS a, generate_series(a.b, 8) AS g, generate_series(a.b, 9, 2) AS h WHERE a.id = 1 ORDER BY g, h
SELECT g, g::date FROM generate_series(DATE '2024-01-31', DATE '2024-04-30', '1 month') AS g LEFT JOIN t ON t.d = g ORDER BY 1
SELECT generate_series FROM generate_series((SELECT min(ts) FROM t), '1970-01-01 02:00', INTERVAL '1 hour') ORDER BY 1
SELECT id, regexp_split_to_table(x, '[ ,]'), string_to_table(x, 'b') FROM t ORDER BY 1, 2, 3
SELECT id, e ->> 'k', json_typeof(value) FROM t, jsonb_array_elements(list) AS a(e), json_array_elements('[1]') ORDER BY 1, 2
SELECT id, e, f.value FROM t, jsonb_array_elements_text(list) AS e, json_array_elements_text('["z"]') AS f WHERE id > 2 AND e <> '[1]' ORDER BY 1, 2
SELECT id, json_object_keys(j), jsonb_object_keys(jb) IS NULL FROM t ORDER BY 1, 2
SELECT id, a.*, b.key FROM t, json_each(j) AS a, jsonb_each(jb) AS b WHERE a.key = b.key ORDER BY 1, 2
SELECT id, a.key, a.value, b.value FROM t, json_each_text(j) AS a, jsonb_each_text(jb) AS b WHERE a.key = b.key AND a.key <> 'a' ORDER BY 1, 2
postgres: jb @> '{"n":12}', jb <@ '{}', jb || '{"z":1}', jb = '{}'
postgres: ARRAY[[1, 2], [3, 4]], (ARRAY[[1, 2], [3, 4]])[2][1]
postgres: ints::text
postgres: array_to_string(words, x)
postgres: SELECT e.* FROM t, json_each_text(j) WITH ORDINALITY AS e ORDER BY id, 3
fails: jsonb_array_length(jb)
fails: (jb -> 'a')::int
fails: json_build_object(x, 1)
fails: j = j
fails: SELECT g FROM t, generate_series(1, 2, id - 1) AS g
`

const sqlAggregates = `
all: count(*), count(i), count(DISTINCT s), count(DISTINCT (s, ok)), count(*) FILTER (WHERE ok), count(NULL), count(1), count('a'), sum(s), sum(i), sum(b), sum(n), sum(m), sum(f), sum(p::real), sum(iv), sum(DISTINCT s), sum(n / 3), sum(n * m)
all: avg(s), avg(i), avg(b / 1000000), avg(n), avg(f), avg(r::float8), avg(iv), avg(DISTINCT s), avg(n / 3), round(avg(n), 2), sum(i) / count(*), sum(b) / 2000000, sum(n) / sum(m), sum(n) FILTER (WHERE false), avg(n) * 1.2
all: min(i), max(n), min(x), max(d), max(tz), min(iv), max(ints), bool_and(ok), bool_or(ok), every(ok), bit_and(i), bit_or(i), bit_and(b), bit_or(b)
all: min(ok), max(ok)  =>  bool_and(ok) AS min, bool_or(ok) AS max
all: string_agg(x, '|' ORDER BY id DESC), string_agg(DISTINCT s::text, ','), array_agg(i ORDER BY i), array_agg(i ORDER BY i DESC), array_agg(DISTINCT s), array_agg(x ORDER BY id) FILTER (WHERE ok), array_agg(i) FILTER (WHERE false), (array_agg(x ORDER BY n DESC NULLS LAST))[1]
all: json_agg('a'::text), array_agg('a'::text), max(to_json('a'::text)::text)
all: json_agg(ts ORDER BY id), jsonb_agg(DISTINCT s), json_agg(i) FILTER (WHERE false), json_object_agg(id, x ORDER BY id), jsonb_object_agg(id, j)
all: stddev(i), stddev_samp(i), stddev_pop(i), variance(s), var_samp(s), var_pop(s), stddev(n), stddev_samp(n), stddev_pop(n), variance(n), var_samp(n), var_pop(n)
all: stddev(f), stddev_samp(f), stddev_pop(f), variance(f), var_samp(f), var_pop(f), stddev(f) FILTER (WHERE id = 1), var_pop(f) FILTER (WHERE id = 1)
all: corr(f, p), covar_pop(f, p), covar_samp(f, n), regr_slope(f, p), regr_intercept(f, p), regr_r2(f, p), regr_avgx(f, p), regr_avgy(f, p), regr_sxx(f, p), regr_syy(f, p), regr_sxy(f, p), regr_count(f, p)
all: corr(f, 1), corr(1, f), regr_slope(f, 1), regr_intercept(f, 1), regr_r2(f, 1), regr_r2(1, f), regr_count(f, p) FILTER (WHERE false), covar_samp(f, p) FILTER (WHERE id = 1), regr_sxy(f, p) FILTER (WHERE false)
all: percentile_cont(0.5) WITHIN GROUP (ORDER BY n), percentile_cont(0.3) WITHIN GROUP (ORDER BY i DESC), percentile_cont(ARRAY[0.25, 0.9]) WITHIN GROUP (ORDER BY f), percentile_cont(0.5) WITHIN GROUP (ORDER BY f) FILTER (WHERE ok)
all: percentile_disc(0.5) WITHIN GROUP (ORDER BY n), percentile_disc(0.5) WITHIN GROUP (ORDER BY d DESC), percentile_disc(0.26) WITHIN GROUP (ORDER BY x), percentile_disc(ARRAY[0, 0.75, 1]) WITHIN GROUP (ORDER BY i), percentile_disc(0) WITHIN GROUP (ORDER BY i DESC)
all: mode() WITHIN GROUP (ORDER BY s), mode() WITHIN GROUP (ORDER BY i), mode() WITHIN GROUP (ORDER BY x DESC)
postgres: SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY iv) FROM t
postgres: SELECT string_agg(x, zone ORDER BY id) FROM t
row_number() OVER (ORDER BY i, id), rank() OVER (ORDER BY s DESC), dense_rank() OVER (PARTITION BY ok ORDER BY s NULLS FIRST), percent_rank() OVER (ORDER BY s), cume_dist() OVER (ORDER BY s), ntile(2) OVER (ORDER BY id), count(*) OVER (PARTITION BY 1)
lag(i) OVER (ORDER BY id), lead(x) OVER (ORDER BY id), lag(i, 2) OVER (ORDER BY id), lead(i, -1) OVER (ORDER BY id), lag(i, 1, 0.5) OVER (ORDER BY id), lead(x, 1, 'end') OVER (ORDER BY id), first_value(x) OVER (ORDER BY n DESC), last_value(s) OVER (ORDER BY s), nth_value(i, 2) OVER (ORDER BY id)
sum(i) OVER (ORDER BY s), sum(n) OVER (ORDER BY id ROWS 1 PRECEDING), avg(n) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING), count(*) OVER (ORDER BY i RANGE BETWEEN 5 PRECEDING AND CURRENT ROW), count(*) OVER (ORDER BY n RANGE 2.25 PRECEDING), count(*) OVER (ORDER BY f DESC RANGE 2 PRECEDING)
count(*) OVER (ORDER BY d RANGE INTERVAL '4 years' PRECEDING), sum(id) OVER (ORDER BY s GROUPS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING EXCLUDE TIES), sum(id) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW), sum(i) FILTER (WHERE ok) OVER (), n / sum(n) OVER (), string_agg(x, ',') OVER (ORDER BY id)
rank() OVER (ORDER BY digits::int), count(*) OVER (PARTITION BY substr(x, 1, 1), split_part(x, ',', 1)), sum(i) OVER (PARTITION BY (tz AT TIME ZONE zone)::date ORDER BY sqrt(p))
SELECT sum(id) OVER w, rank() OVER (v ORDER BY i) FROM t WINDOW v AS (PARTITION BY ok), w AS (v ORDER BY id DESC) ORDER BY id
SELECT s, sum(i), sum(sum(i)) OVER (ORDER BY s), rank() OVER (ORDER BY count(*) DESC) FROM t GROUP BY s HAVING count(*) > 0 AND s IS DISTINCT FROM -7 ORDER BY s
SELECT n / 2 AS half, n / 2 * 3, date_trunc('year', d), count(*), 5 AS five FROM t GROUP BY half, 3, five, 5 ORDER BY 1
SELECT i + 1 AS i, count(*) FROM t GROUP BY i ORDER BY i DESC
SELECT ok, s, grouping(ok, s), sum(id) FROM t GROUP BY ROLLUP (ok, s) ORDER BY 1, 2, 3
SELECT ok, s % 2, count(*) FROM t GROUP BY CUBE (1, 2) ORDER BY 1, 2, 3
SELECT ok, s, count(*) FROM t GROUP BY GROUPING SETS ((ok, s), ok, ()), (tenant, tenant) ORDER BY grouping(s), 1, 2, 3
SELECT count(*), sum(i) FROM t WHERE false GROUP BY ()
SELECT 'a', NULL, 1::int FROM t GROUP BY 1, 2, 3::int ORDER BY 7::int, +9
fails: SELECT i, count(*) FROM t
fails: SELECT id FROM t WHERE sum(i) > 0
fails: SELECT id FROM t WHERE rank() OVER () = 1
fails: nth_value(i, 0) OVER ()
`

const sqlQueries = `
SELECT i FROM t ORDER BY i
SELECT i FROM t ORDER BY i DESC LIMIT 3 OFFSET 1
SELECT x AS i FROM t ORDER BY i DESC NULLS LAST, t.i FETCH FIRST 2 ROWS ONLY
SELECT id FROM t ORDER BY n / 3 LIMIT (SELECT count(*) FROM u)
SELECT n / 3 FROM t ORDER BY 1 DESC LIMIT ALL
SELECT DISTINCT s, s + 1 FROM t ORDER BY s + 1
SELECT DISTINCT ON (s) s, id FROM t ORDER BY s, id DESC
SELECT DISTINCT ON (1, ok) s % 2, id FROM t ORDER BY 1, ok, n DESC
SELECT t.id, u.* FROM t JOIN u ON u.id = t.id AND u.i > 2 ORDER BY 1
SELECT t.id, label FROM t LEFT JOIN u ON u.id = t.id AND u.i = 7 AND t.i = 7 ORDER BY 1, 2
SELECT t.id, label FROM t LEFT JOIN u ON u.id = t.id WHERE u.i = 2 ORDER BY 1, 2
SELECT t.id, label FROM t LEFT JOIN u ON u.id = t.id WHERE u.label IS NULL ORDER BY 1, 2
SELECT t.id, label FROM t LEFT JOIN u ON u.id = t.id WHERE t.id = 2 ORDER BY 1, 2
SELECT t.id, label FROM t LEFT JOIN u ON u.id = t.id WHERE u.id IS NOT NULL AND (u.i = 2 OR u.label IN ('one')) ORDER BY 1, 2
SELECT t.id, label FROM t RIGHT JOIN u ON u.id = t.id AND t.id = 4 AND u.id <> 9 ORDER BY 1, 2
SELECT t.id, label FROM t FULL JOIN u ON u.id = t.id AND t.id = 1 AND u.i = 2 ORDER BY 1, 2
SELECT t.id, label FROM t FULL JOIN u ON u.id = t.id WHERE u.id = 9 ORDER BY 1, 2
SELECT t.id, u.label, v.label FROM t LEFT JOIN u ON u.id = t.id JOIN u AS v ON v.i = t.i AND u.i = 2 ORDER BY 1, 2, 3
SELECT t.id, v.label FROM t LEFT JOIN (u AS w JOIN u AS v ON v.id = w.id AND w.i = 7) ON w.id = t.id ORDER BY 1, 2
SELECT t.id, label FROM t JOIN u USING (id) WHERE id = 1 AND ok AND d > '2020-01-01' AND ts < '2030-01-01' AND n BETWEEN 1 AND 2.505 AND f < 3 AND x >= 'H' ORDER BY 2
SELECT id FROM t WHERE d < current_date + 40000 AND d > DATE '2000-01-01' - INTERVAL '1 year' AND tz < now() + INTERVAL '50 years' AND i IN (-7, 7) AND -7 <= b AND uid <> 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'
SELECT id FROM t WHERE digits::int > 0 AND 14 / i > 0 AND x LIKE pattern AND day::date > '1900-01-01' AND d + 1 > ts - iv - INTERVAL '40 days' AND m * 1000 > 0 AND tz AT TIME ZONE zone < '2100-01-01' ORDER BY 1
SELECT id FROM t WHERE to_json(i + 1)::text = '8' AND ints[1:2] IS NOT NULL AND array_remove(ints, 1) IS NOT NULL AND j #> ARRAY['a'] IS NOT NULL AND b = 7
SELECT * FROM u AS a FULL JOIN (SELECT id, n FROM t) AS b USING (id) ORDER BY 1, 4
SELECT * FROM (SELECT id, i FROM t) AS a RIGHT JOIN u USING (i, id) ORDER BY 1, 2
SELECT id, label, x FROM t NATURAL JOIN u
SELECT t.id, label FROM t CROSS JOIN u WHERE (u.id = t.id AND u.i = 2 AND ok) OR (label IS NULL AND u.id = t.id AND (t.i > 7 OR u.i = t.i)) ORDER BY 1, 2
SELECT t.id, label FROM t FULL JOIN u ON (u.id = t.id AND u.i = 2) OR u.id = t.id ORDER BY 1, 2
SELECT t.id, label FROM t LEFT JOIN u ON u.id = t.id OR (u.i = t.i AND NOT ok) ORDER BY 1, 2
SELECT both_sides.label, a FROM (u CROSS JOIN (VALUES (1), (2.5)) AS v(a)) AS both_sides ORDER BY 1, 2
SELECT a, c, "Mixed Case" FROM u AS v(a, b, c, "Mixed Case") ORDER BY 1, 2
SELECT id, best.* FROM t LEFT JOIN LATERAL (SELECT label FROM u WHERE u.id = t.id ORDER BY price DESC LIMIT 1) AS best ON true ORDER BY 1
id, (SELECT max(label) FROM u WHERE u.id = t.id), (SELECT count(*) FROM u WHERE u.i < t.i), EXISTS (SELECT * FROM u WHERE u.id = t.id), NOT EXISTS (SELECT FROM u WHERE u.i = t.i), ARRAY(SELECT label FROM u WHERE u.id = t.id ORDER BY 1 DESC)
i IN (SELECT i FROM u), i NOT IN (SELECT i FROM u), n > ALL (SELECT price FROM u WHERE price > 0), f < ANY (SELECT price FROM u), (id, i) IN (SELECT id, i FROM u), (id, i) NOT IN (SELECT id, i FROM u), d IN (SELECT ts FROM t)
SELECT (SELECT max(price) FROM u WHERE u.id = t.id) AS top, count(*) FROM t GROUP BY 1 ORDER BY 1
SELECT m FROM t UNION ALL SELECT price FROM u UNION ALL SELECT round(m) FROM t UNION ALL SELECT 0.0000001 ORDER BY 1
SELECT NULL, 'x', d FROM t UNION SELECT id, label, '2024-01-01' FROM u ORDER BY 1, 2, d DESC
SELECT s FROM t INTERSECT ALL SELECT i FROM u UNION SELECT 0.5::float8 ORDER BY s
(SELECT s FROM t EXCEPT ALL SELECT i FROM u) EXCEPT (SELECT i FROM t ORDER BY i LIMIT 1) ORDER BY 1 LIMIT 5
SELECT * FROM (VALUES (1, 'a', NULL), (2.5, NULL, DATE '2024-01-01')) AS v, u ORDER BY 1, label
WITH a AS MATERIALIZED (SELECT id, i FROM t), b(k) AS NOT MATERIALIZED (SELECT id FROM a WHERE i > 0) SELECT * FROM b JOIN a ON a.id = b.k ORDER BY 1
WITH a AS (SELECT 1 AS one) SELECT * FROM (WITH a AS (SELECT one + id AS two FROM a, u) SELECT * FROM a) AS b, a ORDER BY 1
WITH RECURSIVE steps(n, total, path) AS (SELECT id, 1.0, ARRAY[id] FROM t WHERE id = 1 UNION ALL SELECT n + 1, total * 1.05, path || n FROM steps WHERE n < 4) SELECT * FROM steps ORDER BY 1
WITH RECURSIVE a AS (SELECT max(id) AS top FROM t), days AS (SELECT DATE '2024-02-27' AS d UNION SELECT d + 1 FROM days, a WHERE d < DATE '2024-02-27' + top) SELECT d FROM days ORDER BY 1
TABLE u ORDER BY label
SELECT unnest(words) AS word, count(*) FROM t GROUP BY 1 ORDER BY 1
SELECT upper(trim(unnest(string_to_array(x, ',')))) FROM t ORDER BY 1
SELECT date_trunc('month', ts)::date AS mo, round(100.0 * count(*) FILTER (WHERE ok) / nullif(count(*), 0), 1), round(avg(extract(epoch FROM tz - ts)) / 86400, 2) FROM t GROUP BY mo ORDER BY mo
SELECT to_char(d, 'YYYY-MM'), sum(n) - lag(sum(n)) OVER (ORDER BY to_char(d, 'YYYY-MM')), sum(n) / lag(sum(n), 1, 1) OVER (ORDER BY min(d)) - 1 FROM t GROUP BY to_char(d, 'YYYY-MM') ORDER BY 1
SELECT initcap(x), digits::int, ints::bigint[], array_remove(ints, 1), jb #>> '{n}', count(*) FROM t GROUP BY 1, 2, ints, jb #>> '{n}' ORDER BY 1
SELECT array_to_string(array_agg(DISTINCT s), ','), substr(max(x), count(*)::int), sqrt(sum(p)), array_remove(array_agg(i ORDER BY id), NULL), to_json(array_agg(ts ORDER BY id)) FROM t
SELECT CASE WHEN n > 1 THEN 'big' ELSE 'small' END AS size, sum(CASE WHEN ok THEN n ELSE 0 END) / sum(n), max(n) - min(m) FROM t GROUP BY 1 HAVING sum(n) > -100 ORDER BY sum(n) / 2 DESC
SELECT id, sqrt((SELECT max(price) FROM u WHERE u.id = t.id)), (SELECT words FROM t AS o WHERE o.id = t.id)::varchar[], 1 = ANY ((SELECT ints FROM t WHERE id = 1)::bigint[]) FROM t ORDER BY 1
SELECT a.id, b.id FROM t AS a LEFT JOIN t AS b ON b.d BETWEEN a.d - 9000 AND a.d - 1 AND b.n / 2 < a.n AND b.id = ANY (a.ints || 5) ORDER BY 1, 2
SELECT q, count(*), avg(r), sum(r * r) FROM (SELECT n / 3 AS r, ntile(2) OVER (ORDER BY n / 3) AS q FROM t) AS a WHERE r * 3 <> 1 GROUP BY q ORDER BY q
postgres: SELECT s FROM t ORDER BY s OFFSET 1 FETCH FIRST 1 ROW WITH TIES
fails: 1 + (SELECT id FROM u)
fails: SELECT id FROM t LIMIT -1
fails: SELECT id FROM t, u
fails: SELECT DISTINCT s FROM t ORDER BY id
fails: SELECT id FROM t UNION SELECT label FROM u
fails: WITH RECURSIVE a(n) AS (SELECT id FROM t UNION ALL SELECT n + 0.5 FROM a WHERE n < 2) SELECT * FROM a
`
