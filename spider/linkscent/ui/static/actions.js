// One gesture is one action, however the button is pressed.

// Wraps a handler so that it ignores calls while it is still at work.
export function oneAtATime(handler) {
  let isBusy = false;
  return async (...parameters) => {
    if (isBusy) return;
    isBusy = true;
    try {
      await handler(...parameters);
    } finally {
      isBusy = false;
    }
  };
}

// A quick action is over before a double click's second half, which would land on whichever button is there by then.
// So would the repeats of a key that is held down.
function dropRepeat(event) {
  const isRepeat = event.type === "click" ? event.detail > 1 : event.repeat && event.key === "Enter";
  if (!isRepeat || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}

for (const type of ["click", "keydown"]) addEventListener(type, dropRepeat, { capture: true });
