package filter

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/valyala/fastjson"

	"example.com/diskann/vector"
)

// Limits on a filter.
const (
	maxBytes      = 8 << 20
	MaxValues     = 200_000 // JSON values, counted as the text's commas and opening brackets
	maxDepth      = 32      // filters within filters
	maxConditions = 1024
	maxMinCount   = 32 // of min_should
)

// Parse reads a filter from JSON. It returns nil for no text, null, or a filter without conditions.
func Parse(data []byte) (*Filter, error) {
	if len(data) > maxBytes {
		return nil, fmt.Errorf("the filter has %d bytes; the limit is %d", len(data), maxBytes)
	}
	if len(data) > MaxValues && bytes.Count(data, []byte(","))+bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > MaxValues {
		return nil, fmt.Errorf("the filter has more than %d values", MaxValues)
	}
	if len(data) == 0 {
		return nil, nil
	}
	if err := checkJSON(data); err != nil {
		return nil, fmt.Errorf("the filter %w", err)
	}
	s, value := parseJSON(data)
	defer s.release(data)
	if isNull(value) {
		return nil, nil
	}
	p := parser{scratch: s}
	root, err := p.filter(value)
	if err != nil {
		return nil, inside("filter", err)
	}
	if isAlways(root) {
		return nil, nil
	}
	const bytesPerCharacter = 8
	f := &Filter{root: root, key: keyOf(data), bytes: bytesPerCharacter * len(data), excluded: p.excluded}
	if f.excluded == nil || len(p.others) == 0 {
		return f, nil
	}
	value.Del("must_not")
	f.rest = &Filter{root: combine(len(p.others), p.others), key: keyOf(value.MarshalTo(nil))}
	return f, nil
}

func keyOf(text []byte) string {
	key := sha256.Sum256(text)
	return string(key[:])
}

type parser struct {
	*scratch
	depth, conditions int
	within            string // as in hasTerm
	// excluded holds the ids of the outermost must_not, if it has nothing else, and others the conditions beside it.
	excluded []vector.ID
	others   []condition
}

// placedError says where in the filter a fault is, such as filter.must[0].match.
type placedError struct {
	place string
	error
}

func (e placedError) Error() string { return e.place + ": " + e.error.Error() }

// inside puts place in front of that of err, which may be nil.
func inside(place string, err error) error {
	if err == nil {
		return nil
	}
	var inner placedError
	if errors.As(err, &inner) {
		return placedError{place + inner.place, inner.error}
	}
	return placedError{place, err}
}

func want(what string, got *fastjson.Value) error {
	return fmt.Errorf("want %s, not %s", what, describe(got))
}

const maxMembers = 6

// members returns an object's values for the names, with nil for those absent or null.
// Clients send what they leave unset as null, so a null under another name passes too,
// unless the object would then be empty and match every row.
func members(object *fastjson.Value, names ...string) (values [maxMembers]*fastjson.Value, err error) {
	if object.Type() != fastjson.TypeObject {
		return values, want("an object", object)
	}
	isBlank := true
	object.GetObject().Visit(func(_ []byte, value *fastjson.Value) { isBlank = isBlank && isNull(value) })
	object.GetObject().Visit(func(name []byte, value *fastjson.Value) {
		switch i := slices.Index(names, string(name)); {
		case err != nil, isNull(value) && (i >= 0 || !isBlank):
		case i < 0 && isNull(value):
			err = fmt.Errorf("%.50q is null", name)
		case i < 0:
			err = fmt.Errorf("%.50q is not supported here: want %s", name, strings.Join(names, ", "))
		case values[i] != nil:
			err = fmt.Errorf("%q is given twice", name)
		default:
			values[i] = value
		}
	})
	return values, err
}

func isNull(value *fastjson.Value) bool { return value == nil || value.Type() == fastjson.TypeNull }

// oneOf returns the only member that is given.
func oneOf(names []string, values []*fastjson.Value) (name string, value *fastjson.Value, err error) {
	for i := range names {
		if values[i] != nil && value != nil {
			return "", nil, fmt.Errorf("%q and %q need a condition each", name, names[i])
		} else if values[i] != nil {
			name, value = names[i], values[i]
		}
	}
	if value == nil {
		return "", nil, fmt.Errorf("want one of %s", strings.Join(names, ", "))
	}
	return name, value, nil
}

func isAlways(c condition) bool {
	group, ok := c.(atLeast)
	return ok && group.count == 0
}

func combine(count int, of []condition) condition {
	if count == 1 && len(of) == 1 {
		return of[0]
	}
	return atLeast{count, of}
}

var clauses = []string{"must", "should", "must_not", "min_should"}

func (p *parser) filter(object *fastjson.Value) (condition, error) {
	if p.depth++; p.depth > maxDepth {
		return nil, fmt.Errorf("filters are nested more than %d deep", maxDepth)
	}
	defer func() { p.depth-- }()
	values, err := members(object, clauses...)
	if err != nil {
		return nil, err
	}
	var all []condition
	for i, name := range clauses {
		if values[i] != nil {
			more, err := p.clause(name, values[i])
			if err != nil {
				return nil, inside("."+name, err)
			}
			all = append(all, more...)
			if p.depth == 1 && name == "must_not" {
				p.excluded = excludedIDs(more)
			} else if p.depth == 1 {
				p.others = slices.DeleteFunc(append(p.others, more...), isAlways)
			}
		}
	}
	all = slices.DeleteFunc(all, isAlways)
	return combine(len(all), all), nil
}

// excludedIDs returns the ids that a must_not clause names, or nil if it has other conditions.
func excludedIDs(clause []condition) (ids []vector.ID) {
	if len(clause) == 0 {
		return nil
	}
	negated, _ := clause[0].(not)
	list := []condition{negated.inner}
	if group, ok := negated.inner.(atLeast); ok && group.count == 1 {
		list = group.of
	}
	for _, c := range list {
		more, ok := c.(hasID)
		if !ok {
			return nil
		}
		ids = append(ids, more...)
	}
	return ids
}

// clause returns conditions that must all hold.
func (p *parser) clause(name string, value *fastjson.Value) ([]condition, error) {
	if name == "min_should" {
		return p.minShould(value)
	}
	list, err := p.list(value)
	switch {
	case name == "must" || len(list) == 0:
		return list, err
	case name == "should":
		return []condition{combine(1, list)}, err
	}
	return []condition{not{combine(1, list)}}, err
}

func (p *parser) minShould(object *fastjson.Value) ([]condition, error) {
	values, err := members(object, "conditions", "min_count")
	if err != nil {
		return nil, err
	}
	count := values[1].GetInt()
	if values[0] == nil || count < 1 || count > maxMinCount {
		return nil, fmt.Errorf("want conditions, and a min_count from 1 to %d", maxMinCount)
	}
	list, err := p.list(values[0])
	return []condition{combine(count, list)}, inside(".conditions", err)
}

// list reads a list of conditions, or a single one.
func (p *parser) list(value *fastjson.Value) ([]condition, error) {
	if value.Type() != fastjson.TypeArray {
		single, err := p.condition(value)
		return []condition{single}, err
	}
	var list []condition
	for i, element := range value.GetArray() {
		next, err := p.condition(element)
		if err != nil {
			return nil, inside(fmt.Sprintf("[%d]", i), err)
		}
		list = append(list, next)
	}
	return list, nil
}

var keylessTests = []string{"is_empty", "is_null", "has_id", "nested"}

func (p *parser) condition(object *fastjson.Value) (condition, error) {
	if p.conditions++; p.conditions > maxConditions {
		return nil, fmt.Errorf("the filter has more than %d conditions", maxConditions)
	}
	given := func(name string) bool { return !isNull(member(object, name)) }
	switch {
	case given("key"):
		return p.fieldCondition(object)
	case given("match") || given("range") || given("values_count"):
		return nil, errors.New(`"key" is missing`)
	case !slices.ContainsFunc(keylessTests, given):
		return p.filter(object)
	}
	values, err := members(object, keylessTests...)
	if err != nil {
		return nil, err
	}
	name, value, err := oneOf(keylessTests, values[:])
	if err != nil {
		return nil, err
	}
	var c condition
	switch name {
	case "has_id":
		c, err = p.hasID(value)
	case "nested":
		c, err = p.nested(value)
	default:
		c, err = p.presence(name, value)
	}
	return c, inside("."+name, err)
}

func (p *parser) hasID(list *fastjson.Value) (condition, error) {
	if p.within != "" {
		return nil, errors.New(`not supported within "nested"`)
	}
	if list.Type() != fastjson.TypeArray {
		return nil, want("a list of ids", list)
	}
	ids := make(hasID, len(list.GetArray()))
	for i, element := range list.GetArray() {
		text := element.GetStringBytes()
		if element.Type() != fastjson.TypeString {
			p.text = element.MarshalTo(p.text[:0])
			text = p.text
		}
		if err := ids[i].UnmarshalText(text); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(ids, vector.ID.Compare)
	return slices.Compact(ids), nil
}

func (p *parser) nested(object *fastjson.Value) (condition, error) {
	values, err := members(object, "key", "filter")
	if err != nil {
		return nil, err
	}
	field, err := parseKey(values[0])
	if err != nil {
		return nil, err
	}
	if values[1] == nil {
		return nil, errors.New(`"filter" is missing`)
	}
	elements, outer := field.path, p.within
	if elements[len(elements)-1].index != everyElement {
		elements = append(elements, step{index: everyElement})
	}
	p.within += elements.String() + "."
	inner, err := p.filter(values[1])
	p.within = outer
	return nested{elements, inner}, inside(".filter", err)
}

func parseKey(value *fastjson.Value) (Field, error) {
	if value == nil {
		return Field{}, errors.New(`"key" is missing`)
	}
	if value.Type() != fastjson.TypeString {
		return Field{}, inside(".key", want("a string", value))
	}
	field, err := ParseField(string(value.GetStringBytes()))
	return field, inside(".key", err)
}
