package sqlguard

// These types are the allow-list of syntax. The parser's tree is decoded into
// them strictly, and the parser leaves out the fields that are unset, so a node
// or a field that is not declared here refuses the statement.

// node has one field set, or none where the parser leaves a gap in a list.
type node struct {
	Select        *selectStmt     `json:"SelectStmt"`
	Target        *resTarget      `json:"ResTarget"`
	CTE           *commonTable    `json:"CommonTableExpr"`
	Table         *rangeVar       `json:"RangeVar"`
	Derived       *rangeSubselect `json:"RangeSubselect"`
	TableFunction *rangeFunction  `json:"RangeFunction"`
	Join          *joinExpr       `json:"JoinExpr"`
	Sort          *sortBy         `json:"SortBy"`
	Window        *windowDef      `json:"WindowDef"`
	GroupingSet   *groupingSet    `json:"GroupingSet"`
	Grouping      *listExpr       `json:"GroupingFunc"`
	Column        *columnRef      `json:"ColumnRef"`
	Star          *struct{}       `json:"A_Star"`
	Const         *constant       `json:"A_Const"`
	Operator      *operatorExpr   `json:"A_Expr"`
	Bool          *boolExpr       `json:"BoolExpr"`
	Call          *funcCall       `json:"FuncCall"`
	Named         *namedArg       `json:"NamedArgExpr"`
	Cast          *typeCast       `json:"TypeCast"`
	Case          *caseExpr       `json:"CaseExpr"`
	When          *caseWhen       `json:"CaseWhen"`
	Coalesce      *listExpr       `json:"CoalesceExpr"`
	MinMax        *minMaxExpr     `json:"MinMaxExpr"`
	NullTest      *nullTest       `json:"NullTest"`
	BooleanTest   *booleanTest    `json:"BooleanTest"`
	SubLink       *subLink        `json:"SubLink"`
	Row           *rowExpr        `json:"RowExpr"`
	Array         *arrayExpr      `json:"A_ArrayExpr"`
	Indirection   *indirection    `json:"A_Indirection"`
	Indices       *indices        `json:"A_Indices"`
	Clock         *valueFunction  `json:"SQLValueFunction"`
	List          *list           `json:"List"`
	String        *stringValue    `json:"String"`
	Integer       *integerValue   `json:"Integer"`
}

// located is a node that knows its offset in the statement. The offset is -1 for one that the parser made up.
type located struct {
	Location int `json:"location"`
}

type selectStmt struct {
	With        *withClause `json:"withClause"`
	Distinct    []*node     `json:"distinctClause"`
	Targets     []*node     `json:"targetList"`
	From        []*node     `json:"fromClause"`
	Where       *node       `json:"whereClause"`
	Group       []*node     `json:"groupClause"`
	Having      *node       `json:"havingClause"`
	Windows     []*node     `json:"windowClause"`
	Values      []*node     `json:"valuesLists"`
	Op          string      `json:"op"`
	All         bool        `json:"all"`
	Left        *selectStmt `json:"larg"`
	Right       *selectStmt `json:"rarg"`
	Sort        []*node     `json:"sortClause"`
	Offset      *node       `json:"limitOffset"`
	Limit       *node       `json:"limitCount"`
	LimitOption string      `json:"limitOption"`
}

type withClause struct {
	located
	CTEs      []*node `json:"ctes"`
	Recursive bool    `json:"recursive"`
}

type commonTable struct {
	located
	Name         string  `json:"ctename"`
	Columns      []*node `json:"aliascolnames"`
	Materialized string  `json:"ctematerialized"`
	Query        *node   `json:"ctequery"`

	// The survey fills these in. weight counts the tables that the query reads, with every CTE written out.
	weight          int
	open, recursive bool
}

type resTarget struct {
	located
	Name  string `json:"name"`
	Value *node  `json:"val"`
}

type alias struct {
	Name    string  `json:"aliasname"`
	Columns []*node `json:"colnames"`
}

type rangeVar struct {
	located
	Catalog     string `json:"catalogname"`
	Schema      string `json:"schemaname"`
	Name        string `json:"relname"`
	Inherits    bool   `json:"inh"`
	Persistence string `json:"relpersistence"`
	Alias       *alias `json:"alias"`

	// The survey sets one of these: the CTE that is meant, or a place in Statement.Tables counted from 1.
	cte   *commonTable
	table int
}

type rangeSubselect struct {
	Lateral bool   `json:"lateral"`
	Query   *node  `json:"subquery"`
	Alias   *alias `json:"alias"`
}

type rangeFunction struct {
	Lateral    bool    `json:"lateral"`
	Ordinality bool    `json:"ordinality"`
	Functions  []*node `json:"functions"`
	Alias      *alias  `json:"alias"`
}

type joinExpr struct {
	Type    string  `json:"jointype"`
	Natural bool    `json:"isNatural"`
	Left    *node   `json:"larg"`
	Right   *node   `json:"rarg"`
	Using   []*node `json:"usingClause"`
	On      *node   `json:"quals"`
	Alias   *alias  `json:"alias"`
}

type sortBy struct {
	located
	Key       *node  `json:"node"`
	Direction string `json:"sortby_dir"`
	Nulls     string `json:"sortby_nulls"`
}

type windowDef struct {
	located
	Name      string  `json:"name"`
	Base      string  `json:"refname"`
	Partition []*node `json:"partitionClause"`
	Order     []*node `json:"orderClause"`
	Frame     int     `json:"frameOptions"`
	Start     *node   `json:"startOffset"`
	End       *node   `json:"endOffset"`
}

type groupingSet struct {
	located
	Kind    string  `json:"kind"`
	Content []*node `json:"content"`
}

type listExpr struct {
	located
	Args []*node `json:"args"`
}

type columnRef struct {
	located
	Fields []*node `json:"fields"`
}

type constant struct {
	located
	Null    bool          `json:"isnull"`
	Integer *integerValue `json:"ival"`
	String  *stringValue  `json:"sval"`
	Number  *struct {
		Text string `json:"fval"`
	} `json:"fval"`
	Bool *struct {
		Value bool `json:"boolval"`
	} `json:"boolval"`
}

type operatorExpr struct {
	located
	Kind  string  `json:"kind"`
	Name  []*node `json:"name"`
	Left  *node   `json:"lexpr"`
	Right *node   `json:"rexpr"`
}

type boolExpr struct {
	listExpr
	Op string `json:"boolop"`
}

type funcCall struct {
	listExpr
	Name        []*node    `json:"funcname"`
	Order       []*node    `json:"agg_order"`
	Filter      *node      `json:"agg_filter"`
	Over        *windowDef `json:"over"`
	WithinGroup bool       `json:"agg_within_group"`
	Star        bool       `json:"agg_star"`
	Distinct    bool       `json:"agg_distinct"`
	Format      string     `json:"funcformat"`
}

type namedArg struct {
	located
	Name   string `json:"name"`
	Value  *node  `json:"arg"`
	Number int    `json:"argnumber"`
}

type typeCast struct {
	located
	Value *node     `json:"arg"`
	Type  *typeName `json:"typeName"`
}

type typeName struct {
	located
	Names     []*node `json:"names"`
	Modifiers []*node `json:"typmods"`
	Modifier  int     `json:"typemod"`
	Bounds    []*node `json:"arrayBounds"`
}

type caseExpr struct {
	listExpr
	Subject *node `json:"arg"`
	Else    *node `json:"defresult"`
}

type caseWhen struct {
	located
	Test   *node `json:"expr"`
	Result *node `json:"result"`
}

type minMaxExpr struct {
	listExpr
	Op string `json:"op"`
}

type nullTest struct {
	located
	Value *node  `json:"arg"`
	Test  string `json:"nulltesttype"`
}

type booleanTest struct {
	located
	Value *node  `json:"arg"`
	Test  string `json:"booltesttype"`
}

type subLink struct {
	located
	Type     string  `json:"subLinkType"`
	Test     *node   `json:"testexpr"`
	Operator []*node `json:"operName"`
	Query    *node   `json:"subselect"`
}

type rowExpr struct {
	listExpr
	Format string `json:"row_format"`
}

type arrayExpr struct {
	located
	Elements []*node `json:"elements"`
}

type indirection struct {
	Value *node   `json:"arg"`
	Steps []*node `json:"indirection"`
}

type indices struct {
	Slice bool  `json:"is_slice"`
	Lower *node `json:"lidx"`
	Upper *node `json:"uidx"`
}

type valueFunction struct {
	located
	Op       string `json:"op"`
	Modifier int    `json:"typmod"`
}

type list struct {
	Items []*node `json:"items"`
}

type stringValue struct {
	Text string `json:"sval"`
}

type integerValue struct {
	Value int `json:"ival"`
}

// names reads a list of String nodes. Any other node in it, such as *, is empty.
func names(nodes []*node) []string {
	texts := make([]string, len(nodes))
	for i, n := range nodes {
		if n.String != nil {
			texts[i] = n.String.Text
		}
	}
	return texts
}

// items are the members of a row or a list, or else the node alone.
func (n *node) items() []*node {
	switch {
	case n.Row != nil:
		return n.Row.Args
	case n.List != nil:
		return n.List.Items
	}
	return []*node{n}
}

// bareName is the name of an unqualified column, and empty for any other node.
func (n *node) bareName() string {
	if n.Column == nil || len(n.Column.Fields) != 1 {
		return ""
	}
	return names(n.Column.Fields)[0]
}
