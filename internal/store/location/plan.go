package location

import (
	"math"
	"net/url"
	"strings"
)

const (
	mib = 1 << 20
	gib = 1 << 30

	basePartSize = 16 * mib
	// r2PartSize is for a stream of unknown length on Cloudflare R2, where parts cannot grow.
	r2PartSize = 64 * mib
	// S3's limit on the least size of a part, and Azure's on the greatest.
	minPartSize = 5 * mib
	maxPartSize = 4000 * mib
	// GCS takes parts only in multiples of this.
	gcsQuantum = 256 << 10

	// bufferBudget is the memory for one upload's parts, unless two parts need more.
	bufferBudget = 4 * basePartSize
)

// plan says how a stream is cut into parts.
type plan struct {
	// fixedSize is the size of all parts but the last, or 0 if they grow.
	fixedSize int64
	// grownSize is the size at which growing parts stay.
	grownSize int64
	maxParts  int
	// inOrder says that the store takes one part at a time.
	inOrder bool
}

func planFor(store Type, endpoint string, options Options) (plan, error) {
	partSize := options.PartSize
	if partSize != 0 && (partSize < minPartSize || partSize > maxPartSize) {
		return plan{}, invalid("--part-size must be between %dMiB and %dMiB", minPartSize/mib, maxPartSize/mib)
	}
	if store == GCS && partSize%gcsQuantum != 0 {
		return plan{}, invalid("--part-size must be a multiple of 256KiB on Google Cloud Storage")
	}
	p := plan{fixedSize: partSize, maxParts: math.MaxInt32, inOrder: store == GCS || store == Local}
	switch store {
	case S3:
		p.maxParts = 10_000
		p.grownSize = 8 * basePartSize
	case Azure:
		p.maxParts = 50_000
		p.grownSize = 4 * basePartSize // Azure Stack takes no block over 100 MiB.
	default:
	}
	if partSize == 0 {
		p.fixedSize = p.equalSizeFor(options.Length, isR2(endpoint))
	}
	return p, nil
}

// equalSizeFor returns the size of all parts of a stream, or 0 if they can start small and grow.
func (p plan) equalSizeFor(length int64, mustBeEqual bool) int64 {
	// The margin is for a file that grows, or that compression makes longer.
	needed := (length+length/8)/int64(p.maxParts)/mib*mib + mib
	switch {
	case p.inOrder:
		return basePartSize
	case mustBeEqual && length == 0:
		return r2PartSize
	case mustBeEqual || needed > p.grownSize/2:
		return min(max(needed, basePartSize), maxPartSize)
	}
	return 0
}

// Cloudflare R2 refuses unequal parts, and only once all are sent.
func isR2(endpoint string) bool {
	parsed, err := url.Parse(endpoint)
	return err == nil && strings.HasSuffix(parsed.Hostname(), ".r2.cloudflarestorage.com")
}

// size returns the size of the part that starts at offset. Parts grow early and
// then stay, as that reaches 1 TiB with the smallest largest part.
func (p plan) size(offset int64) int64 {
	switch {
	case p.fixedSize != 0:
		return p.fixedSize
	case offset < 10*gib:
		return basePartSize
	case offset < 20*gib:
		return 2 * basePartSize
	case offset < 40*gib:
		return 4 * basePartSize
	}
	return p.grownSize
}

// buffers returns how many parts of a size may be in memory, the one being read included.
func (p plan) buffers(size int64) int {
	if p.inOrder {
		return 2
	}
	return int(max(2, bufferBudget/size))
}
