// Keeps what the reader has chosen in the page's URL, so that a reload, Back and a link all restore it.

// A view has name, type and range, the explain parameters of a client, and the what-if's down and trials.
export function readView() {
  const query = new URLSearchParams(location.search);
  const [name, type, range, q, lat, lon] = ['name', 'type', 'range', 'q', 'lat', 'lon'].map(key => query.get(key));
  return {
    name, type, range,
    client: q ? { q } : lat && lon ? { lat, lon } : null,
    down: new Set(query.getAll('down').flatMap(ids => ids.split(','))),
    trials: query.getAll('trial').map(text => text.split(',').map(Number)).map(([lat, lon]) => ({ lat, lon }))
      .filter(({ lat, lon }) => Math.abs(lat) <= 90 && Math.abs(lon) <= 180),
  };
}

export function saveView({ name, type, range, client, whatIf }) {
  const chosen = Object.entries({ name, type, range, ...client }).filter(([, value]) => value);
  const search = `?${new URLSearchParams([...chosen, ...whatIf])}`.replaceAll('%2C', ',');
  if (search !== location.search) history.pushState(null, '', search);
}
