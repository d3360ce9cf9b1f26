// The page as HTML, as it is shown: with what its shadow trees hold, and without what is meant for readers with no scripts.
limit => {
  const inert = document.implementation.createHTMLDocument();
  const copy = node => {
    const twin = inert.importNode(node, false);
    const slotted = node.assignedNodes?.();
    for (const child of slotted?.length ? slotted : (node.shadowRoot ?? node).childNodes) {
      if (child.localName !== "noscript") twin.append(copy(child));
    }
    return twin;
  };
  const root = copy(document.documentElement);
  // A script may have changed the address, from which relative links start.
  const [fetched] = performance.getEntriesByType("navigation");
  if (document.baseURI.split("#")[0] !== fetched.name.split("#")[0]) {
    root.querySelector("head")?.prepend(Object.assign(inert.createElement("base"), { href: document.baseURI }));
  }
  return `<!doctype html>${root.outerHTML}`.slice(0, limit).toWellFormed();
}
