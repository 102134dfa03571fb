export const byId = (id) => document.getElementById(id);

/** Strings among the children become text, never markup. */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

export const percent = (share) => `${Math.round(100 * share)}%`;
export const metres = (distance) => `${distance.toFixed(2)} m`;
export const paragraphs = (...texts) => texts.filter(Boolean).map((text) => element("p", "", text));
export const themeColour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
