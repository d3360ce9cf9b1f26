// The page's state is its address, like #search?query=owls&page=URL, so that Back, reload and bookmarks all work.
// A view never changes what it shows by itself: it calls `go`, and draws the state that its `show` is then given.

// `state` has the view's own parameters, as strings, and `page` is the URL of the open page.
export function current() {
  const [view, query] = location.hash.slice(1).split(/\?(.*)/s);
  const { page, ...state } = Object.fromEntries(new URLSearchParams(query));
  return { view: view || "crawl", state, page };
}

// Empty values are left out.
export function hashOf(view, state) {
  const query = String(new URLSearchParams(Object.entries(state).filter(([, value]) => value || value === 0)));
  return `#${view}${query && `?${query}`}`;
}

// With `replace`, Back skips the present state, as it should for a small change such as showing more.
export function go(view, state = {}, { replace = false } = {}) {
  const hash = hashOf(view, state);
  history[replace || hash === location.hash ? "replaceState" : "pushState"](null, "", hash);
  dispatchEvent(new Event("popstate"));
}

// Changes some of the present view's parameters.
export function amend(changed, options) {
  const { view, state } = current();
  go(view, { ...state, ...changed }, options);
}

// The history's entry counts the pages that were opened one from another, so that closing can go back past them all.
export function openPage(url) {
  if (url === current().page) return;
  const opened = current().page ? history.state?.opened && history.state.opened + 1 : 1;
  amend({ page: url });
  history.replaceState({ opened }, "");
}

export function closePage() {
  if (history.state?.opened) history.go(-history.state.opened);
  else amend({}, { replace: true });
}

// Wraps a view's `load(state)`, to run only for a new state, after a failure, or after `.expire()`.
export function whenChanged(load) {
  let loaded = null;
  async function show(state) {
    const key = JSON.stringify(state);
    if (key === loaded) return;
    loaded = key;
    try {
      await load(state);
    } catch (error) {
      if (key === loaded) loaded = null;
      throw error;
    }
  }
  return Object.assign(show, { expire: () => (loaded = null) });
}

// A list of URLs is one parameter, with a line for each.
export const listOf = (parameter = "") => parameter.split("\n").filter(Boolean);
export const toggled = (parameter, url, isListed) => [...listOf(parameter).filter((other) => other !== url), ...(isListed ? [url] : [])].join("\n");
