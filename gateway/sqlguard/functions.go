package sqlguard

import "slices"

// group is a heading of the manual, with the allowed functions under it.
type group struct {
	title      string
	signatures []*signature
}

var (
	functions = byName(functionGroups)
	operators = byName(operatorGroups)
)

// The results "whole" and "approximate" are numerics: with no fraction, and with one that may never end.
var functionGroups = []group{
	{"Maths", parseSignatures(scalar, `
		abs(smallint|integer|bigint|numeric|real|float8) $
		ceil ceiling floor round trunc sign(float8) float8
		ceil ceiling floor round trunc sign(numeric) whole
		round trunc(numeric,integer) numeric
		mod(integer|bigint|numeric,$) $
		div(numeric,numeric) approximate
		gcd lcm(integer|bigint,$) $
		sqrt exp ln log log10(float8) float8
		sqrt exp ln log log10(numeric) approximate
		log(numeric,numeric) approximate
		power pow(float8,float8) float8
		power pow(numeric,numeric) approximate
		cbrt degrees radians sin cos tan asin acos atan(float8) float8
		atan2(float8,float8) float8
		pi random() float8
		width_bucket(numeric|float8,$,$,integer) integer`)},
	{"Text", parseSignatures(scalar, `
		lower upper initcap reverse md5 btrim ltrim rtrim(text) text
		btrim ltrim rtrim(text,text) text
		length char_length character_length octet_length ascii(text) integer
		chr(integer) text
		left right repeat substr substring lpad rpad(text,integer) text
		substr substring(text,integer,integer) text
		lpad rpad(text,integer,text) text
		position strpos(text,text) integer
		starts_with(text,text) boolean
		replace translate(text,text,text) text
		overlay(text,text,integer) text
		overlay(text,text,integer,integer) text
		split_part(text,text,integer) text
		concat(any,any...) text
		concat_ws(text,any,any...) text`)},
	{"Regular expressions", parseSignatures(scalar, `
		substring(text,text) text
		regexp_like(text,text) boolean
		regexp_like(text,text,text) boolean
		regexp_count(text,text) integer
		regexp_replace(text,text,text) text
		regexp_replace(text,text,text,text) text
		regexp_match regexp_split_to_array(text,text) text[]
		regexp_match(text,text,text) text[]`)},
	{"Dates and times", parseSignatures(scalar, `
		now() timestamptz
		extract(text,date|timestamp|timestamptz|time|interval) whole
		date_part(text,date|timestamp|timestamptz|time|interval) float8
		date_trunc(text,timestamp|timestamptz) $
		date_trunc(text,timestamptz,text) timestamptz
		date_bin(interval,timestamp|timestamptz,$) $
		date(date|timestamp|timestamptz|text) date
		timezone(text,timestamptz) timestamp
		timezone(text,timestamp) timestamptz
		age(timestamp|timestamptz) interval
		age(timestamp|timestamptz,$) interval
		make_date(integer,integer,integer) date
		make_time(integer,integer,float8) time
		make_timestamp(integer,integer,integer,integer,integer,float8) timestamp
		make_interval(integer,integer,integer,integer,integer,integer,float8) interval
		to_timestamp(float8) timestamptz
		to_timestamp(text,text) timestamptz
		to_date(text,text) date
		to_char(timestamp|timestamptz|interval|numeric|float8,text) text`)},
	{"Arrays", parseSignatures(scalar, `
		cardinality(T[]) integer
		array_length(T[],integer) integer
		array_position(T[],T) integer
		array_append array_remove(T[],T) T[]
		array_prepend(T,T[]) T[]
		array_cat(T[],T[]) T[]
		array_to_string(T[],text) text
		string_to_array(text,text) text[]`)},
	{"JSON", parseSignatures(scalar, `
		to_json(any) json
		to_jsonb(any) jsonb
		json_build_object json_build_array(any...) json
		jsonb_build_object jsonb_build_array(any...) jsonb
		json_typeof(json) text
		jsonb_typeof(jsonb) text
		json_array_length(json) integer
		jsonb_array_length(jsonb) integer
		json_extract_path(json,text,text...) json
		jsonb_extract_path(jsonb,text,text...) jsonb
		json_extract_path_text(json,text,text...) text
		jsonb_extract_path_text(jsonb,text,text...) text`)},
	{"Aggregates", parseSignatures(aggregate, `
		count() bigint
		count(any) bigint
		sum(smallint|integer) bigint
		sum(bigint) whole
		sum(numeric|real|float8|interval) $
		avg(integer|bigint|numeric) approximate
		avg(float8|interval) $
		min max(T) T
		bool_and bool_or every(boolean) boolean
		bit_and bit_or(integer|bigint) $
		string_agg(text,text) text
		array_agg(T) T[]
		json_agg(any) json
		jsonb_agg(any) jsonb
		json_object_agg(any,any) json
		jsonb_object_agg(any,any) jsonb`)},
	{"Statistics", slices.Concat(parseSignatures(aggregate, `
		stddev stddev_samp stddev_pop variance var_samp var_pop(bigint|numeric) approximate
		stddev stddev_samp stddev_pop variance var_samp var_pop(float8) float8
		corr covar_pop covar_samp regr_slope regr_intercept regr_r2 regr_avgx regr_avgy regr_sxx regr_syy regr_sxy(float8,float8) float8
		regr_count(float8,float8) bigint`), parseSignatures(ordered, `
		percentile_cont(float8,float8|interval) $
		percentile_cont(float8[],float8) float8[]
		percentile_disc(float8,T) T
		percentile_disc(float8[],T) T[]
		mode(T) T`))},
	{"Windows", parseSignatures(window, `
		row_number rank dense_rank() bigint
		percent_rank cume_dist() float8
		ntile(integer) integer
		lag lead first_value last_value(T) T
		lag lead nth_value(T,integer) T
		lag lead(T,integer,T) T`)},
	{"Rows", slices.Concat(parseSignatures(set, `
		unnest(T[]) T
		generate_series(integer|bigint,$) $
		generate_series(integer|bigint,$,$) $
		generate_series(timestamp|timestamptz,$,interval) $
		regexp_split_to_table string_to_table(text,text) text
		json_array_elements(json) json
		jsonb_array_elements(jsonb) jsonb
		json_array_elements_text json_object_keys(json) text
		jsonb_array_elements_text jsonb_object_keys(jsonb) text`), parseSignatures(pairs, `
		json_each(json) json
		jsonb_each(jsonb) jsonb
		json_each_text(json) text
		jsonb_each_text(jsonb) text`))},
}

var operatorGroups = []group{
	{"Arithmetic", parseSignatures(operator, `
		+ - *(smallint|integer|bigint|numeric|real|float8,$) $
		/(integer|bigint|real|float8,$) $
		/(numeric,numeric) approximate
		%(integer|bigint|numeric,$) $
		^(float8,float8) float8
		^(numeric,numeric) approximate
		+ -(integer|bigint|numeric|real|float8) $
		& |(integer|bigint,$) $`)},
	{"Dates and times", parseSignatures(operator, `
		+ -(date,interval) timestamp
		+ -(timestamp|timestamptz|time|interval,interval) $
		+ -(date,integer) date
		+(integer,date) date
		+(interval,date) timestamp
		+(interval,timestamp|timestamptz) $
		+(date,time) timestamp
		-(date,date) integer
		-(timestamp|timestamptz|time,$) interval
		-(interval) interval
		* /(interval,float8) interval
		*(float8,interval) interval`)},
	{"Text and arrays", parseSignatures(operator, `
		||(text,text) text
		||(T[],T[]) T[]
		||(T[],T) T[]
		||(T,T[]) T[]
		||(text,any) text
		||(any,text) text
		~ ~* !~ !~*(text,text) boolean
		@> <@ &&(T[],T[]) boolean`)},
	{"JSON", parseSignatures(operator, `
		->(json|jsonb,text) $
		->(json|jsonb,integer) $
		->>(json|jsonb,text) text
		->>(json|jsonb,integer) text
		#>(json|jsonb,text[]) $
		#>>(json|jsonb,text[]) text
		?(jsonb,text) boolean
		?| ?&(jsonb,text[]) boolean
		@> <@(jsonb,jsonb) boolean
		||(jsonb,jsonb) jsonb`)},
}
