package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/diskann"
)

const goodBody = `{"query":[1,0]}`

// fakeIndex has two dimensions, reads 3 pages and finds nothing. If not nil, it runs inside each search.
type fakeIndex func(context.Context, diskann.SearchOptions) error

func (f fakeIndex) Search(ctx context.Context, _ []float32, opts diskann.SearchOptions) (_ diskann.Result, err error) {
	if f != nil {
		err = f(ctx, opts)
	}
	return diskann.Result{Work: diskann.Work{Pages: 3}}, err
}

func (fakeIndex) Info() (info diskann.Info) {
	info.Dim = 2
	return info
}

func fake(index fakeIndex) http.Handler { return New(map[string]Index{"l2": index}, Options{}) }

func TestOptionsReachTheIndex(t *testing.T) {
	for fields, want := range map[string]diskann.SearchOptions{
		`"params":{}`:                          {K: 10},
		`"limit":3,"offset":4`:                 {K: 7},
		`"params":{"recall":0.8}`:              {K: 10, Recall: 0.8},
		`"params":{"exact":true,"recall":0.8}`: {K: 10, Recall: 1},
	} {
		var got diskann.SearchOptions
		post(fake(func(_ context.Context, opts diskann.SearchOptions) error {
			got = opts
			return nil
		}), queryPath, `{"query":[1,0],`+fields+`}`)
		if got != want {
			t.Errorf("%s: got %+v, want %+v", fields, got, want)
		}
	}
}

func TestSearchErrors(t *testing.T) {
	for cause, code := range map[error]int{
		diskann.ErrInvalid: http.StatusBadRequest,
		diskann.ErrClosed:  http.StatusServiceUnavailable,
		diskann.ErrCorrupt: http.StatusInternalServerError,
	} {
		reply := post(fake(func(context.Context, diskann.SearchOptions) error {
			return fmt.Errorf("detail: %w", cause)
		}), queryPath, goodBody)
		wantRefusal(t, reply, code, "")
		if shown := strings.Contains(reply.Body.String(), "detail"); shown != (code == http.StatusBadRequest) {
			t.Errorf("%v: got %s", cause, reply.Body)
		}
	}
}

func TestSearchesTimeOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler := fake(func(ctx context.Context, _ diskann.SearchOptions) error {
			<-ctx.Done()
			return ctx.Err()
		})
		for parameter, want := range map[string]time.Duration{
			"": defaultSearchTimeout, "?timeout=2": 2 * time.Second, "?timeout=999999": maxSearchTimeout,
		} {
			start := time.Now()
			wantRefusal(t, post(handler, queryPath+parameter, goodBody), http.StatusRequestTimeout, "timed out")
			if got := time.Since(start); got != want {
				t.Errorf("%q: gave up after %v, want %v", parameter, got, want)
			}
		}
	})
}

func TestWebPagesAreKeptOut(t *testing.T) {
	for _, c := range []struct {
		host, origin string
		anyHost      bool
		want         int
	}{
		{"127.0.0.1:6333", "", false, http.StatusOK},
		{"[::1]:6333", "", false, http.StatusOK},
		{"localhost", "", false, http.StatusOK},
		{"localhost:6333", "http://localhost:6333", false, http.StatusOK},
		{"localhost:6333", "http://localhost:8000", false, http.StatusForbidden},
		{"localhost:6333", "https://page.example", false, http.StatusForbidden},
		{"localhost:6333", "null", false, http.StatusForbidden},
		{"rebound.example:6333", "http://rebound.example:6333", false, http.StatusForbidden},
		{"localhost.example", "", false, http.StatusForbidden},
		{"search.example", "", true, http.StatusOK},
		{"search.example", "https://page.example", true, http.StatusForbidden},
	} {
		r := newRequest(http.MethodPost, queryPath, goodBody)
		r.Host = c.host
		r.Header.Set("Origin", c.origin)
		if reply := send(New(map[string]Index{"l2": fakeIndex(nil)}, Options{AnyHost: c.anyHost}), r); reply.Code != c.want {
			t.Errorf("%+v: got %d %s", c, reply.Code, reply.Body)
		}
	}
}

func TestHealthAndMetrics(t *testing.T) {
	handler := New(map[string]Index{"l2": fakeIndex(nil), "idle": fakeIndex(nil)}, Options{})
	if reply := send(handler, newRequest(http.MethodGet, "/healthz", "")); reply.Code != http.StatusOK {
		t.Errorf("/healthz: got %d", reply.Code)
	}
	post(handler, queryPath, goodBody)
	post(handler, queryPath, goodBody)
	post(handler, "/collections/invented/points/query", goodBody)
	page := send(handler, newRequest(http.MethodGet, "/metrics", "")).Body.String()
	for _, line := range []string{
		`diskann_query_duration_seconds_count{collection="l2"} 2`,
		`diskann_query_duration_seconds_count{collection="idle"} 0`,
		`diskann_pages_read_total{collection="l2"} 6`,
		`diskann_errors_total{code="404"} 1`,
	} {
		if !strings.Contains(page, line+"\n") {
			t.Errorf("no %s", line)
		}
	}
	if strings.Contains(page, "invented") {
		t.Error("a client's text became a label")
	}
}

func postOverTCP(ctx context.Context, address net.Addr) error {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address.String()+queryPath, strings.NewReader(goodBody))
	if err != nil {
		return err
	}
	reply, err := http.DefaultClient.Do(r)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return errors.New(reply.Status)
	}
	return nil
}

func TestDisconnectCancelsTheSearch(t *testing.T) {
	client, disconnect := context.WithCancel(t.Context())
	defer disconnect()
	ended := make(chan error, 1)
	running := httptest.NewServer(fake(func(ctx context.Context, _ diskann.SearchOptions) error {
		disconnect()
		<-ctx.Done()
		ended <- ctx.Err()
		return ctx.Err()
	}))
	defer running.Close()
	if err := postOverTCP(client, running.Listener.Addr()); !errors.Is(err, context.Canceled) {
		t.Fatalf("the client got %v", err)
	}
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("the search ended with %v", err)
	}
}

// watchedListener cancels a context when it is closed.
type watchedListener struct {
	net.Listener
	onClose context.CancelFunc
}

func (l watchedListener) Close() error {
	defer l.onClose()
	return l.Listener.Close()
}

func TestShutdownLetsRunningQueriesFinish(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	serving, shutDown := context.WithCancel(t.Context())
	defer shutDown()
	listening, onClose := context.WithCancel(t.Context())
	handler := fake(func(ctx context.Context, _ diskann.SearchOptions) error {
		shutDown()
		<-listening.Done()
		return ctx.Err()
	})
	served := make(chan error, 1)
	go func() { served <- Serve(serving, watchedListener{listener, onClose}, handler) }()
	check(t, postOverTCP(t.Context(), listener.Addr()))
	check(t, <-served)
}
