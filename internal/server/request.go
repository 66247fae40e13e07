package server

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"time"

	"github.com/valyala/fastjson"

	"example.com/diskann"
)

const (
	defaultLimit         = 10
	defaultSearchTimeout = time.Minute
	maxSearchTimeout     = 10 * time.Minute
)

// encoding/json would take about as long over a wide query as the search does.
var parsers fastjson.ParserPool

// request is the supported part of Qdrant's QueryRequest.
type request struct {
	vector        []float32
	limit, offset int
	threshold     *float32
	recall        float64 // 0 for the default
	withPayload   bool
	timeout       time.Duration
}

// parseRequest keeps no reference to body. Its errors are meant for the client.
func parseRequest(body []byte, parameters url.Values, dim int) (*request, error) {
	parser := parsers.Get()
	defer parsers.Put(parser)
	root, err := parser.ParseBytes(body)
	if err != nil {
		return nil, fmt.Errorf("the body is not JSON: %.200s", err.Error())
	}
	r := &request{limit: defaultLimit, timeout: defaultSearchTimeout}
	if err := eachField(root, r.setField); err != nil {
		return nil, err
	}
	switch {
	case r.vector == nil:
		return nil, errors.New("query: a vector is required")
	case len(r.vector) != dim:
		return nil, fmt.Errorf("query: Vector dimension error: expected dim: %d, got %d", dim, len(r.vector))
	case r.offset+r.limit > diskann.MaxK:
		return nil, fmt.Errorf("offset plus limit must be at most %d", diskann.MaxK)
	}
	return r, r.setParameters(parameters)
}

func (r *request) setField(name string, value *fastjson.Value) (err error) {
	switch name {
	case "query":
		if value.Type() == fastjson.TypeObject {
			return eachField(value, r.setQueryField)
		}
		r.vector, err = denseVector(value)
	case "limit":
		r.limit, err = count(value, 1)
	case "offset":
		r.offset, err = count(value, 0)
	case "score_threshold":
		r.threshold = new(float32)
		*r.threshold, err = number(value)
	case "params":
		err = r.setParams(value)
	case "with_payload":
		// Clients ask for payloads by default. Rows have none, so any selection is {}.
		r.withPayload = value.Type() != fastjson.TypeFalse
	default:
		err = unsupported(value)
	}
	return err
}

func (r *request) setQueryField(name string, value *fastjson.Value) (err error) {
	if name != "nearest" {
		return unsupported(value)
	}
	r.vector, err = denseVector(value)
	return err
}

func (r *request) setParams(params *fastjson.Value) error {
	exact := false
	err := eachField(params, func(name string, value *fastjson.Value) (err error) {
		switch name {
		case "recall":
			if r.recall = value.GetFloat64(); !(r.recall > 0 && r.recall <= 1) {
				return errors.New("must be a number above 0 and at most 1")
			}
		case "exact":
			if exact, err = value.Bool(); err != nil {
				return errors.New("must be true or false")
			}
		default:
			return unsupported(value)
		}
		return nil
	})
	if exact {
		r.recall = 1
	}
	return err
}

func (r *request) setParameters(parameters url.Values) error {
	for name := range parameters {
		switch name {
		case "timeout":
			seconds, err := strconv.ParseUint(parameters.Get(name), 10, 32)
			if err != nil || seconds == 0 {
				return errors.New("timeout: must be a whole number of seconds, at least 1")
			}
			r.timeout = min(time.Duration(seconds)*time.Second, maxSearchTimeout)
		case "consistency": // a single copy meets every level
		default:
			return fmt.Errorf("the URL parameter %.64q is not supported", name)
		}
	}
	return nil
}

// eachField calls set on an object's fields that are not null, and names the first that fails.
func eachField(object *fastjson.Value, set func(name string, value *fastjson.Value) error) error {
	fields, err := object.Object()
	if err != nil {
		return errors.New("expected a JSON object")
	}
	fields.Visit(func(key []byte, value *fastjson.Value) {
		if err != nil || value.Type() == fastjson.TypeNull {
			return
		}
		if err = set(string(key), value); err != nil {
			err = fmt.Errorf("%.64s: %w", key, err)
		}
	})
	return err
}

// unsupported lets through only a value that asks for nothing, as clients send by default.
func unsupported(value *fastjson.Value) error {
	switch value.Type() {
	case fastjson.TypeFalse:
		return nil
	case fastjson.TypeString, fastjson.TypeArray:
		if len(value.GetStringBytes())+len(value.GetArray()) == 0 {
			return nil
		}
	case fastjson.TypeObject:
		if eachField(value, func(_ string, field *fastjson.Value) error { return unsupported(field) }) == nil {
			return nil
		}
	}
	return errors.New("not supported")
}

func denseVector(value *fastjson.Value) ([]float32, error) {
	elements, err := value.Array()
	if err != nil {
		return nil, errors.New("must be an array of numbers; point ids, text and sparse vectors are not supported")
	}
	vector := make([]float32, len(elements))
	for i, element := range elements {
		if vector[i], err = number(element); err != nil {
			return nil, fmt.Errorf("element %d: %w", i, err)
		}
	}
	return vector, nil
}

func number(value *fastjson.Value) (float32, error) {
	wide, err := value.Float64()
	if x := float32(wide); err == nil && math.Abs(float64(x)) <= math.MaxFloat32 {
		return x, nil
	}
	return 0, errors.New("must be a finite number that fits float32")
}

func count(value *fastjson.Value, least int) (int, error) {
	n, err := value.Int()
	if err != nil || n < least || n > diskann.MaxK {
		return 0, fmt.Errorf("must be a whole number from %d to %d", least, diskann.MaxK)
	}
	return n, nil
}
