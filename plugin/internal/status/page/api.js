let underWay = new AbortController();

// giveUp ends the requests that wait for a name server that has hung.
export function giveUp() {
  underWay.abort(new Error('the name server does not answer'));
  underWay = new AbortController();
}

export async function get(path, parameters = [], seconds = 60) {
  const query = new URLSearchParams(parameters).toString();
  const signal = AbortSignal.any([underWay.signal, AbortSignal.timeout(seconds * 1000)]);
  const response = await fetch(query ? `${path}?${query}` : path, { signal }).catch(error => {
    throw new Error(error.name === 'TimeoutError' ? `no reply within ${seconds} s` : 'no connection to the name server');
  });
  const body = await response.json().catch(() => null);
  if (response.ok && body) return body;
  const message = body?.error ?? (response.ok ? 'the reply is cut short, or is not JSON' : `the server answered ${response.status}`);
  throw Object.assign(new Error(message), { choices: body?.choices });
}

// oneAtATime wraps a job so that calls made while it runs cause one more run, not one each.
// The job gets a function that tells whether such a call has made its result stale.
export function oneAtATime(job) {
  let running = false;
  let again = false;
  return async () => {
    again = true;
    if (running) return;
    running = true;
    try {
      while (again) {
        again = false;
        await job(() => again);
      }
    } finally {
      running = false;
    }
  };
}
