package geo

import (
	"slices"

	"github.com/geoedge/geoedge/internal/atlas"
	"github.com/geoedge/geoedge/plugin/internal/ipmap"
)

const (
	// sameCityKm is how far apart two positions of one city may be.
	sameCityKm = 50
	// regionKm is how far from all of a region's towns a position must be to disagree with that region.
	regionKm = 400
)

// overruledBy returns t as corrected by a table of geofeeds.
func (t Table) overruledBy(feeds Table) Table {
	if feeds.Ranges.Empty() {
		return t
	}
	var added placeSet // numbered after t's own places, so that most spans need no look-up
	ranges := ipmap.Combine(t.Ranges, feeds.Ranges, func(known, published uint32) uint32 {
		if published == 0 {
			return known
		}
		return uint32(len(t.Places)-1) + added.index(t.Places[known].overruledBy(feeds.Places[published]))
	})
	return Table{ranges, slices.Concat(t.Places, added.places)}
}

// overruledBy returns what a geofeed published, and whatever else of p agrees with that.
func (p Place) overruledBy(published Place) Place {
	published.ASN = p.ASN
	agrees := p.Country == published.Country
	if published.HasPosition {
		// Without a region of its own, a city takes the database's only if both mean the same place.
		agrees = agrees && (published.Region != Code{} || p.HasPosition && p.position().Km(published.position()) < sameCityKm)
	}
	if published.Region == (Code{}) {
		if agrees {
			return published.or(p)
		}
		return published
	}
	towns := atlas.TownsOfRegion(published.Country.String(), published.Region.String())
	switch {
	case agrees && (p.Region == published.Region || p.Subregion == published.Region):
		published.Region = Code{} // so that both of the database's levels stay
	case p.Region != Code{}:
		agrees = false
	case len(towns) > 0:
		agrees = agrees && p.HasPosition && slices.ContainsFunc(towns, func(c atlas.Position) bool { return c.Km(p.position()) <= regionKm })
	}
	if agrees {
		published = published.or(p)
	}
	if !published.HasPosition && len(towns) > 0 {
		published = published.withPosition(towns[0].Lat, towns[0].Lon)
	}
	return published
}

func (p Place) position() atlas.Position {
	return atlas.Position{Lat: float64(p.Lat), Lon: float64(p.Lon)}
}
