package server

import (
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"example.com/diskann"
)

const queryPath = "/collections/l2/points/query"

// threeRows serves the same rows as the collections l2 and ip.
func threeRows(t *testing.T) http.Handler {
	t.Helper()
	src, err := diskann.Rows([]float32{1, 0, 4, 4, -5, 0}, 2)
	check(t, err)
	indexes := map[string]Index{}
	for _, metric := range []diskann.Metric{diskann.L2, diskann.InnerProduct} {
		dir := t.TempDir()
		check(t, diskann.Build(t.Context(), dir, src, diskann.BuildOptions{Metric: metric}))
		index, err := diskann.Open(dir, diskann.OpenOptions{})
		check(t, err)
		t.Cleanup(func() { check(t, index.Close()) })
		indexes[metric.String()] = index
	}
	return New(indexes, Options{})
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRequest(method, path, body string) *http.Request {
	return httptest.NewRequest(method, "http://localhost:6333"+path, strings.NewReader(body))
}

func send(handler http.Handler, r *http.Request) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	handler.ServeHTTP(reply, r)
	return reply
}

func post(handler http.Handler, path, body string) *httptest.ResponseRecorder {
	return send(handler, newRequest(http.MethodPost, path, body))
}

func wantRefusal(t *testing.T, reply *httptest.ResponseRecorder, code int, part string) {
	t.Helper()
	var body struct{ Status struct{ Error string } }
	err := json.Unmarshal(reply.Body.Bytes(), &body)
	if err != nil || reply.Code != code || !strings.Contains(body.Status.Error, part) {
		t.Errorf("got %d %s, want %d with %q", reply.Code, reply.Body, code, part)
	}
}

func TestAnswers(t *testing.T) {
	handler := threeRows(t)
	const first, second, third = `{"id":0,"version":0,"score":0}`, `{"id":1,"version":0,"score":5}`, `{"id":2,"version":0,"score":6}`
	for _, c := range []struct{ collection, body, want string }{
		{"l2", `{"query":[1,0]}`, first + "," + second + "," + third},
		{"l2", `{"query":{"nearest":[1.0,0e0]},"limit":1}`, first},
		{"l2", `{"query":[1,0],"limit":1,"offset":1,"params":{"exact":true}}`, second},
		{"l2", `{"query":[1,0],"offset":7}`, ""},
		{"l2", `{"query":[1,0],"score_threshold":6}`, first + "," + second},
		{"l2", `{"query":[1,0],"limit":1,"with_payload":true}`, `{"id":0,"version":0,"score":0,"payload":{}}`},
		{"l2", `{"query":{"nearest":[1,0],"mmr":null},"limit":1,"offset":null,"prefetch":[],"using":"","filter":{"must":[]},
			"with_vector":false,"with_payload":false,"params":{"hnsw_ef":null,"exact":false,"indexed_only":false}}`, first},
		{"ip", `{"query":[1,0],"score_threshold":-5}`, `{"id":1,"version":0,"score":4},{"id":0,"version":0,"score":1}`},
	} {
		reply := post(handler, "/collections/"+c.collection+"/points/query?consistency=all&timeout=30", c.body)
		want := `{"result":{"points":[` + c.want + `]},"status":"ok","time":`
		if reply.Code != http.StatusOK || !strings.HasPrefix(reply.Body.String(), want) {
			t.Errorf("%s: got %d %s, want %s", c.body, reply.Code, reply.Body, want)
		}
	}
}

func TestBadRequestsNameTheCause(t *testing.T) {
	handler := fake(nil)
	for body, cause := range map[string]string{
		``:                                  "not JSON",
		`{"query":[1,0]} more`:              "not JSON",
		strings.Repeat("[", 50000):          "not JSON",
		`[1,0]`:                             "expected a JSON object",
		`{}`:                                "query: a vector is required",
		`{"query":[1,0,0]}`:                 "expected dim: 2, got 3",
		`{"query":[1,NaN]}`:                 "query: element 1",
		`{"query":[1e39,0]}`:                "query: element 0",
		`{"query":[1,null]}`:                "query: element 1",
		`{"query":[[1,0],[0,1]]}`:           "query: element 0",
		`{"query":42}`:                      "point ids",
		`{"query":{"fusion":"rrf"}}`:        "query: fusion: not supported",
		`{"query":[1,0],"limit":0}`:         "limit: ",
		`{"query":[1,0],"limit":1.5}`:       "limit: ",
		`{"query":[1,0],"limit":999999999}`: "limit: ",
		`{"query":[1,0],"offset":-1}`:       "offset: ",
		`{"query":[1,0],"offset":9991}`:     "offset plus limit",
		`{"query":[1,0],"limt":3}`:          "limt: not supported",

		`{"query":[1,0],"with_vector":true}`:                "with_vector: not supported",
		`{"query":[1,0],"using":"image"}`:                   "using: not supported",
		`{"query":[1,0],"filter":{"must":[{"has_id":[]}]}}`: "filter: not supported",
		`{"query":[1,0],"score_threshold":"1"}`:             "score_threshold: ",
		`{"query":[1,0],"params":{"hnsw_ef":128}}`:          "params: hnsw_ef: not supported",
		`{"query":[1,0],"params":{"recall":0}}`:             "params: recall: ",
		`{"query":[1,0],"params":{"recall":95}}`:            "params: recall: ",
		`{"query":[1,0],"params":{"exact":"yes"}}`:          "params: exact: ",
	} {
		wantRefusal(t, post(handler, queryPath, body), http.StatusBadRequest, cause)
	}
	wantRefusal(t, post(handler, queryPath+"?timeout=soon", goodBody), http.StatusBadRequest, "timeout: ")
	wantRefusal(t, post(handler, queryPath+"?shard=1", goodBody), http.StatusBadRequest, `"shard"`)
	wantRefusal(t, post(handler, "/collections/nope/points/query", goodBody), http.StatusNotFound, "`nope`")
	wantRefusal(t, post(handler, "/collections/l2/points/scroll", goodBody), http.StatusNotFound, "/points/scroll")
	wantRefusal(t, send(handler, newRequest(http.MethodGet, queryPath, "")), http.StatusMethodNotAllowed, "POST")
}

func TestLargeBodiesAreRefusedUnread(t *testing.T) {
	const size = 1 << 20
	for declared, mostRead := range map[int64]int{size: 0, -1: size / 10} {
		body := strings.NewReader(strings.Repeat(" ", size))
		r := newRequest(http.MethodPost, queryPath, "")
		r.Body, r.ContentLength = io.NopCloser(body), declared
		wantRefusal(t, send(fake(nil), r), http.StatusRequestEntityTooLarge, "limit")
		if read := size - body.Len(); read > mostRead {
			t.Errorf("Content-Length %d: read %d bytes", declared, read)
		}
	}
}

// wideQuery returns a vector and its request, with the 17 digits that Python prints.
func wideQuery(t testing.TB) ([]float32, []byte) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	vector, printed := make([]float32, 1536), make([]float64, 1536)
	for i := range vector {
		vector[i] = float32(random.NormFloat64() / 40)
		printed[i] = float64(vector[i])
	}
	body, err := json.Marshal(map[string]any{"query": printed})
	check(t, err)
	return vector, body
}

func TestVectorsSurviveJSON(t *testing.T) {
	vector, long := wideQuery(t)
	short, err := json.Marshal(map[string]any{"query": vector})
	check(t, err)
	for _, body := range [][]byte{long, short} {
		req, err := parseRequest(body, nil, len(vector))
		check(t, err)
		if !slices.Equal(req.vector, vector) {
			t.Errorf("%.60s… changed", body)
		}
	}
}

func BenchmarkParseRequest(b *testing.B) {
	vector, body := wideQuery(b)
	b.ReportAllocs()
	for b.Loop() {
		_, err := parseRequest(body, nil, len(vector))
		check(b, err)
	}
}

// FuzzQuery checks that any body gets a JSON reply, and never a server error.
func FuzzQuery(f *testing.F) {
	f.Add(goodBody)
	f.Add(`{"query":{"nearest":[1e-3,2]},"limit":5,"offset":1,"score_threshold":2,"params":{"recall":0.9},"filter":{}}`)
	handler := fake(nil)
	f.Fuzz(func(t *testing.T, body string) {
		if reply := post(handler, queryPath, body); reply.Code >= 500 || !json.Valid(reply.Body.Bytes()) {
			t.Errorf("got %d %s", reply.Code, reply.Body)
		}
	})
}
