package upstream

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"

	"github.com/zitadel/oidc/v3/pkg/client/rp"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"golang.org/x/oauth2"
)

// The libraries' errors quote the provider's answer, which may hold a code, a token,
// the client secret or a person's claims. These are logged, so they keep only its error code.

var errorCode = regexp.MustCompile(`^[a-z_]{1,40}$`)

func shown(code string) string {
	if errorCode.MatchString(code) {
		return code
	}
	return "no error code"
}

func exchangeFailure(err error) error {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		err = fmt.Errorf("it answers with status %d and %s", refusal.Response.StatusCode, shown(refusal.ErrorCode))
	}
	return foreign("exchanging the provider's code (check SLUICE_OIDC_CLIENT_ID and _CLIENT_SECRET)", err)
}

func userinfoFailure(err error) error {
	if refusal, ok := errors.AsType[*oidc.Error](err); ok {
		err = fmt.Errorf("it answers with %s", shown(string(refusal.ErrorType)))
	} else if _, unanswered := errors.AsType[*url.Error](err); !unanswered && !errors.Is(err, rp.ErrUserInfoSubNotMatching) {
		err = errors.New("it has refused, or its answer is not an unsigned JSON object")
	}
	return foreign("asking the provider's userinfo endpoint", err)
}

// foreign wraps nothing, or the provider's *oidc.Error would pass for a refusal of ours and be shown to the client.
func foreign(step string, err error) error { return errors.New(step + ": " + err.Error()) }
