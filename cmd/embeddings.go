package cmd

import (
	"log/slog"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/sluice/sluice/gateway/search"
)

// embeddingOptions let find_data rank by meaning as well as by words.
type embeddingOptions struct{ embeddingsURL, embeddingsModel string }

var (
	embeddingsURL   = setting{name: "embeddings-url", usage: "the base `URL` of an OpenAI-compatible API, which is sent names, descriptions and callers' queries; its key is SLUICE_EMBEDDINGS_KEY"}
	embeddingsModel = setting{name: "embeddings-model", usage: "the `NAME` of its embedding model"}
)

func (o *embeddingOptions) flags() []cli.Flag {
	return category("Search", embeddingsURL.text(&o.embeddingsURL, ""), embeddingsModel.text(&o.embeddingsModel, ""))
}

// finder must be closed.
func (o *embeddingOptions) finder(log *slog.Logger) (*search.Finder, error) {
	if (o.embeddingsURL == "") != (o.embeddingsModel == "") {
		return nil, misusef("%s and %s go together: set both, or neither", embeddingsURL.label(), embeddingsModel.label())
	}
	if o.embeddingsURL == "" {
		return search.NewFinder(nil), nil
	}
	key, _, err := secret("SLUICE_EMBEDDINGS_KEY")
	if err != nil {
		return nil, err
	}
	embedder, err := search.NewEmbedder(o.embeddingsURL, o.embeddingsModel, strings.TrimSpace(key), log)
	if err != nil {
		return nil, misusef("%s: %w", embeddingsURL.label(), err)
	}
	return search.NewFinder(embedder), nil
}
