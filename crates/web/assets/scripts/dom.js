/**
 * Handles an event for every element that matches, now or later.
 * @template {keyof DocumentEventMap} Type
 * @param {Type} type
 * @param {string} selector
 * @param {(element: HTMLElement, event: DocumentEventMap[Type]) => void} handle
 */
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target instanceof Element && event.target.closest(selector);
    if (element) handle(/** @type {HTMLElement} */ (element), event);
  });
}

/**
 * @param {string} selector
 * @param {ParentNode} within
 * @returns {HTMLElement[]}
 */
export function all(selector, within = document) {
  return [.../** @type {NodeListOf<HTMLElement>} */ (within.querySelectorAll(selector))];
}

/**
 * Runs after each change that the server makes to the page.
 * @param {() => void} handle
 */
export function onRender(handle) {
  document.addEventListener("render", handle);
}

/**
 * Says something briefly, also to a screen reader.
 * @param {string} text
 */
export function announce(text) {
  const toast = Object.assign(document.createElement("p"), { textContent: text });
  for (const earlier of all("#signals > :not([id])")) earlier.remove();
  document.getElementById("signals")?.append(toast);
  setTimeout(() => toast.remove(), 5000);
}

/**
 * Calls `act` once calls have paused.
 * @param {number} milliseconds
 * @returns {(act: () => void) => void}
 */
export function debouncer(milliseconds) {
  let timer = 0;
  return (act) => {
    clearTimeout(timer);
    timer = setTimeout(act, milliseconds);
  };
}
