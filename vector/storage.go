package vector

// Storage says how an index keeps its rows on disk.
type Storage uint8

// The kinds of storage. The rounded ones keep a scale with each row, so they suit values of any size.
const (
	// Exact keeps rows as they are given.
	Exact Storage = iota
	// RoundedFloat16 rounds each coordinate to 11 significant bits.
	RoundedFloat16
	// RoundedInt8 rounds each coordinate to a 127th of its row's largest.
	RoundedInt8
)

var storageNames = []string{"exact", "float16", "int8"}

// Of returns the type in which it keeps elements of another. That is never a larger one.
func (s Storage) Of(given Element) Element {
	if stored := [...]Element{given, Float16, Int8}[s]; stored.Size() < given.Size() {
		return stored
	}
	return given
}

func (s Storage) String() string { return nameOf(storageNames, s) }

// MarshalText implements encoding.TextMarshaler.
func (s Storage) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Storage) UnmarshalText(text []byte) error {
	return parseName(s, storageNames, "storage", text)
}
