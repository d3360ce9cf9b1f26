// Runs before a page's own scripts. `linkscentSettled` waits until the page has gone quiet, and returns the length of
// its text, or 0 if it still looks empty.
(() => {
  const TICK_MS = 20, SHORT_TIMER_MS = 1000, EMPTY_MS = 1500, MAX_CALL_MS = 3000, EMPTY_CHARACTERS = 200;
  const { setTimeout, clearTimeout, requestIdleCallback } = window;
  const now = performance.now.bind(performance);
  const timers = new Set();
  let changedAt = 0;
  let waited = 0; // since the last answer. It is counted in ticks, so that a busy machine doesn't use it up.

  delete window.SharedWorker; // its requests would all fail, and an app may do without one

  window.setTimeout = (callback, delay, ...rest) => {
    const id = setTimeout(callback, delay, ...rest);
    if (!(delay > SHORT_TIMER_MS)) {
      timers.add(id);
      setTimeout(() => timers.delete(id), delay);
    }
    return id;
  };
  window.clearTimeout = id => {
    timers.delete(id);
    clearTimeout(id);
  };
  const changes = { childList: true, subtree: true, characterData: true };
  new MutationObserver(() => (changedAt = now())).observe(document, changes);
  new PerformanceObserver(() => (waited = 0)).observe({ type: "resource" });

  window.linkscentSettled = async () => {
    for (const began = now(); ; waited += TICK_MS) {
      await new Promise(resolve => setTimeout(() => requestIdleCallback(resolve, { timeout: 100 }), TICK_MS));
      const length = document.body?.innerText.length ?? 0;
      const isEmpty = length <= EMPTY_CHARACTERS;
      const isBusy = timers.size || now() - changedAt < TICK_MS || document.readyState !== "complete";
      const isDone = isEmpty ? waited > EMPTY_MS : !isBusy || waited > SHORT_TIMER_MS;
      if (isDone || now() - began > MAX_CALL_MS) return isEmpty ? 0 : length;
    }
  };
})();
