/** Calls `actions[key]` wherever the focus is, except that a control reached by Tab keeps the keys that work it. */
export function listenForKeys(actions) {
  let tabbing = false;
  document.addEventListener("pointerdown", () => (tabbing = false));
  document.addEventListener("keydown", (event) => {
    tabbing ||= event.key === "Tab";
    const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    const worksAControl = event.target.matches(event.key === " " ? "button, select, [type=checkbox]" : "select, #confidence");
    if (worksAControl && tabbing && event.key !== "Escape") return;
    // Firefox works some controls even when the key's default is prevented.
    if (worksAControl && !tabbing) event.target.blur();
    event.preventDefault();
    action();
  });
}
