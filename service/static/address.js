// Where the page is. A screen's filters are in the address, so that it can be shared and reloaded.

export const address = Vue.reactive(read());
addEventListener("hashchange", () => Object.assign(address, read()));

function read() {
  const { pathname, searchParams } = new URL(location.hash.slice(1), "http://page/");
  const [screen, id] = pathname.slice(1).split("/");
  return { screen: screen || "jobs", id, query: Object.fromEntries(searchParams) };
}

// A value that lives in the address. Typing in it adds nothing to the browser's history.
export function inAddress(name, usual = "") {
  return Vue.computed({
    get: () => address.query[name] ?? usual,
    set(value) {
      const query = { ...address.query, [name]: String(value ?? "") };
      if (query[name] === usual) delete query[name];
      address.query = query;
      const path = [address.screen, address.id].filter(Boolean).join("/");
      history.replaceState(null, "", `#/${path}?${new URLSearchParams(query)}`.replace(/\?$/, ""));
    },
  });
}

export function useTitle(title) {
  Vue.watchEffect(() => (document.title = `${title()} · Cardhour`));
}
