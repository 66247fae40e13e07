package effort

import "example.com/diskann/ivf"

// Leaders returns how many of a search's best rows have their edges followed. Those a little past
// the k-th are read anyway, and their edges are nearly as good.
func Leaders(k int) int { return k + 12 }

// mostUnscanned is the largest share of the neighbours that a scan leaves to edges.
const mostUnscanned = 0.5

// graph is what a search knows of its group's edges.
type graph struct {
	// share is that of the rows that edges lead to, or 0 if the search cannot follow any.
	share  float32
	degree int
}

func graphOf(g *ivf.Group, ask Ask) graph {
	first := &g.Parts[0]
	if first.Layout.Edges == 0 || g.CodesOnDisk() && !g.AsIfInRAM || ask.Bounded || ask.K > 2*LargestK {
		return graph{}
	}
	return graph{float32(first.Layout.Rows) / float32(g.Slots()), first.Layout.Edges}
}

// detour says what is left of a scan's misses u once edges have been followed: root·√u + linear·u.
type detour struct{ root, linear float32 }

func (d detour) after(unscanned float32) float32 {
	return d.root*sqrt(unscanned) + d.linear*unscanned
}

// before is the inverse of after.
func (d detour) before(left float32) float32 {
	root := 2 * left / (d.root + sqrt(d.root*d.root+4*d.linear*left))
	return min(root*root, mostUnscanned)
}

// detour returns what edges would do for a scan that may leave so many misses, and whether they cost less than scanning on.
// They are taken to help only as far as the rows around count, since no other row's edges are read.
func (p *Pace) detour(progress *ivf.Progress, limit float32) (d detour, pays bool) {
	remainder := byK(p.ask.K, func(size int) float32 { return p.rule.Remainder[size] })
	if p.graph.share == 0 || remainder == 0 || p.unforeseen() {
		return d, false
	}
	reach := p.graph.share * p.visible * float32(progress.Rows) / float32(progress.Span)
	d = detour{reach * remainder, (1 - reach) * p.hedge}
	costAt := func(unscanned float32) float32 {
		return p.prices.Of(progress.Lists, progress.Codes, 0) * exp(max(0, log((p.unscanned+1e-9)/unscanned))/decay)
	}
	// About half of the edges lead to new blocks, and those to a few more reads.
	const reads = 4
	following := p.prices.Edge*float32(min(Leaders(p.ask.K), 2*p.ask.K+2)*p.graph.degree)/2 + p.prices.Block*min(reads, float32(p.ask.K))
	return d, costAt(d.before(limit))+following < costAt(limit/p.hedge)
}
