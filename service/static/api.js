// The token travels in a header and never in a cookie, so another site cannot make a request with it.

export const session = {
  get token() {
    return sessionStorage.getItem("token");
  },
  set token(value) {
    if (value) sessionStorage.setItem("token", value);
    else sessionStorage.removeItem("token");
  },
};

export async function request(route, { params = {}, ...options } = {}) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value != null && value !== ""));
  const response = await fetch(`v1/${route}?${query}`, { ...options, headers: { Authorization: `Bearer ${session.token}` } });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw Object.assign(new Error(problem.detail || `The server answered ${response.status}.`), { status: response.status });
}

export const get = async (route, params, signal) => (await request(route, { params, signal })).json();

export function report(error) {
  const banner = document.querySelector("#fault");
  if (error?.name === "AbortError") return;
  banner.hidden = !error;
  banner.textContent = error instanceof TypeError ? "Cardhour does not answer. Trying again." : error?.message;
  if (error?.status === 401 && session.token) document.querySelector("#sign-out").click();
}

// Runs `work` now and then every so many seconds, until the page is left or it returns true.
export async function keep(signal, seconds, work) {
  for (let first = true, failed = false; !signal.aborted; first = false) {
    try {
      const done = (first || !document.hidden) && (await work());
      if (failed) report(null);
      failed = false;
      if (done) return;
    } catch (error) {
      failed = true;
      report(error);
    }
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
  }
}
