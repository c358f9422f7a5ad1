// Names and commands come from the debugged programs, so they only ever become text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.filter((child) => child !== null));
  return made;
}

export function say(id, text) {
  byId(id).textContent = text;
  byId(id).hidden = text === "";
}

// The second click of a double click is dropped, since another button may be under the pointer by then.
export function onClick(button, work) {
  button.addEventListener("click", async (event) => {
    if (event.detail > 1) return;
    try {
      await work();
    } catch (error) {
      say("outcome", error.message);
    }
  });
  return button;
}

// `key` finds the button again after a redraw.
export function button(label, key, work) {
  const made = element("button", "", label);
  made.dataset.key = `${label} ${key}`;
  return onClick(made, work);
}

export function focusOn(key) {
  const found = [...document.querySelectorAll("[data-key]")].find((one) => one.dataset.key === key);
  (found ?? byId("list")).focus({ preventScroll: true });
}

// What has not changed keeps its elements, and so the user's selection, or a click that is under way.
export function draw(id, items, make) {
  const list = byId(id);
  const focused = list.contains(document.activeElement) ? document.activeElement.dataset.key : undefined;
  const known = new Map([...list.children].map((child) => [child.dataset.drawn, child]));
  const wanted = items.map((item) => {
    const text = JSON.stringify(item, (key, value) => (key === "seconds_left" ? null : value));
    const child = known.get(text) ?? make(item);
    child.dataset.drawn = text;
    return child;
  });
  for (const child of known.values()) if (!wanted.includes(child)) child.remove();
  wanted.forEach((child, index) => {
    if (list.children[index] !== child) list.insertBefore(child, list.children[index] ?? null);
  });
  if (focused !== undefined && !list.contains(document.activeElement)) focusOn(focused);
}
