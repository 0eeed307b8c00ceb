// What this browser keeps between visits: drafts, read marks and the theme. Never the token.

const unsaved = new Map(); // for a browser whose storage is off or full

export function recall(...key) {
  try {
    return unsaved.get(JSON.stringify(key)) ?? JSON.parse(localStorage.getItem(JSON.stringify(key)));
  } catch {
    return null;
  }
}

export function remember(value, ...key) {
  const name = JSON.stringify(key);
  unsaved.delete(name);
  try {
    value === null ? localStorage.removeItem(name) : localStorage.setItem(name, JSON.stringify(value));
  } catch {
    unsaved.set(name, value);
  }
}
