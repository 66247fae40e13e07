// Package diskann builds and searches nearest-neighbour indexes that live on SSD.
//
// [Build] streams rows from a [Source] into a folder. [Open] loads a short code
// for each row into RAM and leaves the rows themselves on disk. [Index.Search]
// scans the codes near a query, reads the few pages that hold the best of them,
// and scores those rows exactly. The one knob is the recall to reach: each build
// measures what effort that takes on its own data.
//
// A row's id is its number in the source, from 0.
package diskann
