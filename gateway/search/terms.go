package search

import (
	"hash/maphash"
	"strings"
	"sync"
	"unicode"

	"github.com/blevesearch/bleve/v2/analysis"
	"github.com/blevesearch/bleve/v2/analysis/lang/en"
	"github.com/blevesearch/bleve/v2/analysis/token/camelcase"
	"github.com/blevesearch/bleve/v2/analysis/token/lowercase"
	"github.com/blevesearch/bleve/v2/analysis/token/stop"
	"golang.org/x/text/unicode/norm"
)

// term is the hash of a word's stem. Documents then share no dictionary, and hold no pointers to scan.
type term uint64

var (
	seed     = maphash.MakeSeed()
	splitter = []analysis.TokenFilter{camelcase.NewCamelCaseFilter(), lowercase.NewLowerCaseFilter()}
	stemmer  = en.NewEnglishStemmerFilter()
	stopper  = sync.OnceValue(func() analysis.TokenFilter {
		stopWords := analysis.NewTokenMap()
		_ = stopWords.LoadBytes(en.EnglishStopWords) // it reads from memory
		return stop.NewStopTokensFilter(stopWords)
	})
)

// words splits prose and identifiers alike, in lower case and without accents:
// creditLimit, CREDIT_LIMIT and "credit limit" give the same two.
func words(text string) analysis.TokenStream {
	unaccented := strings.Map(func(r rune) rune {
		if r >= 0x300 && r <= 0x36f {
			return -1
		}
		return r
	}, norm.NFKD.String(text))
	var tokens analysis.TokenStream
	for word := range strings.FieldsFuncSeq(unaccented, func(r rune) bool { return !unicode.In(r, unicode.L, unicode.N, unicode.M) }) {
		tokens = append(tokens, &analysis.Token{Term: []byte(word)})
	}
	for _, filter := range splitter {
		tokens = filter.Filter(tokens)
	}
	return tokens
}

// terms leaves out the words that say nothing, such as "the".
func terms(text string) []term {
	tokens := stemmer.Filter(stopper().Filter(words(text)))
	found := make([]term, len(tokens))
	for i, token := range tokens {
		found[i] = term(maphash.Bytes(seed, token.Term))
	}
	return found
}
