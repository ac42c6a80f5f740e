export const all = (selector, scope = document) => [...scope.querySelectorAll(selector)];

// Make an element. A string among its children stays text.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const words = (node) => node.textContent.replace(/\s+/g, " ").trim();
