package embedded

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/ledger"
	lt "github.com/sluice/sluice/ledger/ledgertest"
	"github.com/sluice/sluice/limiter"
)

const (
	childDir    = "SLUICE_TEST_STATE_DIR"
	childBudget = "SLUICE_TEST_BUDGET"
	callTokens  = 10
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(childDir); dir != "" {
		limit, _ := strconv.ParseInt(os.Getenv(childBudget), 10, 64)
		if err := runChild(dir, limit); err != nil {
			fmt.Fprintln(os.Stdout, "error", err)
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

// call is the gateway's part in a call: charge, record, confirm. It returns the
// request id if the answer may leave, and "" if the budget refuses.
func call(n *Node, limit int64) (string, error) {
	ctx, id := context.Background(), rand.Text()
	charges := []limiter.Charge{{Budget: limiter.Budget{Key: "orders", Limit: limit}, Tokens: callTokens}}
	verdict, err := n.Limiter().Charge(ctx, charges)
	if err != nil || !verdict.Admitted {
		return "", err
	}
	record := ledger.Access{Tool: "query", Decision: ledger.Allow, RequestID: id, Tokens: callTokens, Spends: []ledger.Spend{{Key: "orders", Tokens: callTokens}}}
	if err := n.Ledger().Access(ctx, &record); err != nil {
		return "", err
	}
	if verdict, err = n.Limiter().Confirm(ctx, charges, verdict); err != nil {
		return "", err
	}
	if !verdict.Admitted {
		return "", n.Ledger().Withheld(ctx, id, "token-budget")
	}
	return id, nil
}

// runChild says "ready", waits for a line, and then makes calls until the budget
// is spent or its input ends.
func runChild(dir string, limit int64) error {
	n, err := Open(context.Background(), Config{StateDir: dir, Logger: slog.New(slog.NewTextHandler(os.Stderr, nil))})
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stdout, "ready", string(n.Secret()))
	input := bufio.NewReader(os.Stdin)
	if _, err := input.ReadString('\n'); err != nil {
		return n.Close()
	}
	life, stop := context.WithCancel(context.Background())
	var callers sync.WaitGroup
	for range callersPerChild {
		callers.Go(func() {
			for life.Err() == nil {
				id, err := call(n, limit)
				switch {
				case err != nil:
					fmt.Fprintln(os.Stdout, "error", err)
				case id == "":
					fmt.Fprintln(os.Stdout, "refused")
					return
				default:
					fmt.Fprintln(os.Stdout, "answer", id)
				}
			}
		})
	}
	_, _ = io.Copy(io.Discard, input)
	stop()
	callers.Wait()
	return n.Close()
}

const callersPerChild = 4

type child struct {
	t     *testing.T
	cmd   *exec.Cmd
	input io.WriteCloser
	ended chan struct{}

	mu   sync.Mutex
	said map[string][]string
}

func startChild(t *testing.T, dir string, limit int64) *child {
	t.Helper()
	c := &child{t: t, cmd: exec.Command(os.Args[0]), ended: make(chan struct{}), said: map[string][]string{}}
	c.cmd.Env = append(os.Environ(), childDir+"="+dir, fmt.Sprint(childBudget, "=", limit), "GORACE=atexit_sleep_ms=0")
	c.cmd.Stderr = os.Stderr
	c.input = lt.Must(c.cmd.StdinPipe())(t)
	output := lt.Must(c.cmd.StdoutPipe())(t)
	lt.Check(t, c.cmd.Start())
	go func() {
		defer close(c.ended)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			word, rest, _ := strings.Cut(lines.Text(), " ")
			c.mu.Lock()
			c.said[word] = append(c.said[word], rest)
			c.mu.Unlock()
		}
	}()
	t.Cleanup(func() {
		c.kill()
		if errs := c.heard("error"); len(errs) > 0 {
			t.Errorf("a child had %d errors, the first: %s", len(errs), errs[0])
		}
	})
	return c
}

func (c *child) heard(word string) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.said[word]
}

func (c *child) await(word string, count int) *child {
	c.t.Helper()
	lt.Eventually(c.t, fmt.Sprintf("the child to say %q %d times", word, count), func() bool {
		if errs := c.heard("error"); len(errs) > 0 {
			c.t.Fatal(errs[0])
		}
		return len(c.heard(word)) >= count
	})
	return c
}

func (c *child) awaitMoreAnswers(count int) {
	c.t.Helper()
	c.await("answer", len(c.heard("answer"))+count)
}

func (c *child) begin() *child {
	c.t.Helper()
	lt.Must(io.WriteString(c.await("ready", 1).input, "\n"))(c.t)
	return c
}

func (c *child) kill() {
	_ = c.cmd.Process.Kill() // it may have exited
	<-c.ended
	_ = c.cmd.Wait()
}

func (c *child) stop() {
	c.t.Helper()
	lt.Check(c.t, c.input.Close())
	<-c.ended
	lt.Check(c.t, c.cmd.Wait())
}
