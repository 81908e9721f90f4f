// SPDX-License-Identifier: GPL-2.0-only
// The only way into the document. Strings become text nodes, never markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {(Node | string)[]} children
 */
function make(tag, classes = "", ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  element.append(...children);
  return element;
}

/**
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 * @returns {Kind}
 */
function byId(id, kind) {
  const element = document.getElementById(id);
  if (element instanceof kind) return element;
  throw new Error(`its part "${id}" is missing`);
}

/** @param {string} classes @param {() => void} act @param {(Node | string)[]} children */
function button(classes, act, ...children) {
  const element = make("button", classes, ...children);
  element.addEventListener("click", act);
  return element;
}

/** @param {string} tone the name of a colour in page.css */
function swatch(tone) {
  const element = make("i", "swatch");
  element.style.background = `var(--${tone})`;
  return element;
}

/**
 * For a canvas.
 * @param {string} tone
 */
function colourOf(tone) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${tone}`).trim();
}

/**
 * Keeps the keyboard's place while buttons are made anew.
 * @param {HTMLElement} holder @param {() => void} rebuild
 */
function keepingFocus(holder, rebuild) {
  const at = [...holder.querySelectorAll("button")].findIndex((it) => it === document.activeElement);
  rebuild();
  const buttons = holder.querySelectorAll("button");
  buttons[Math.min(at, buttons.length - 1)]?.focus({ preventScroll: true });
}
