// Changes a page into a newer rendering in place, so that focus, selection, scrolling and typed text survive.

/**
 * An element with `data-keep` belongs to a script, and is left alone for as long as its id stays.
 * @param {Element} old
 * @param {Element} fresh
 * @param {boolean} isVisit whether the user went to another address, whose fields then replace what was typed
 */
export function morph(old, fresh, isVisit) {
  if (old.hasAttribute("data-keep") || (old instanceof HTMLDialogElement && old.open)) return;
  for (const { name } of [...old.attributes]) {
    // The server sends no styles, so these are a script's. Whether details are open is the user's.
    if (!fresh.hasAttribute(name) && name !== "style" && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  morphChildren(old, fresh, isVisit);
  if (isVisit && old !== document.activeElement) restoreField(old);
}

/**
 * @param {Element} old
 * @param {Element} fresh
 * @param {boolean} isVisit
 */
function morphChildren(old, fresh, isVisit) {
  const wanted = new Set([...fresh.children].map((child) => child.id));
  /** @type {Map<string, Element>} */
  const named = new Map();
  for (const child of [...old.children].filter((child) => child.id)) {
    if (wanted.has(child.id)) named.set(child.id, child);
    else child.remove();
  }
  let cursor = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const id = child instanceof Element ? child.id : "";
    const isAlike = cursor?.nodeName === child.nodeName && !(cursor instanceof Element && cursor.id);
    const match = id ? named.get(id) : isAlike ? cursor : null;
    if (!match || match.nodeName !== child.nodeName) {
      old.insertBefore(child, cursor);
      continue;
    }
    // What lies before it goes, rather than it moving, since a move would lose its focus and scrolling.
    while (cursor && cursor !== match && !(cursor instanceof Element && cursor.id)) cursor = removed(cursor);
    if (cursor === match) cursor = match.nextSibling;
    else old.insertBefore(match, cursor);
    if (match instanceof Element && child instanceof Element) morph(match, child, isVisit);
    else if (match.nodeValue !== child.nodeValue) match.nodeValue = child.nodeValue;
  }
  while (cursor) cursor = removed(cursor);
}

/**
 * @param {ChildNode} node
 * @returns {ChildNode | null} the one that followed it
 */
function removed(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

/** @param {Element} field */
function restoreField(field) {
  if (field instanceof HTMLInputElement) field.checked = field.defaultChecked;
  if (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) field.value = field.defaultValue;
  if (field instanceof HTMLOptionElement) field.selected = field.defaultSelected;
}
