// The browser's storage, which is for this port alone, unlike a cookie. A browser that blocks site data has none.

function available(name) {
  try {
    return window[name];
  } catch {
    return {};
  }
}

export const browserStorage = available("localStorage");
export const tabStorage = available("sessionStorage");
