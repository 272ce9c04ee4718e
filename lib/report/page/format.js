// Formats numbers and lists as text, and small helpers for arrays and maps.

/** @typedef {import('./dom.js').Child} Child */

/** @param {number} ns @param {number} [stepNs] show enough digits to resolve steps of this size */
export function duration(ns, stepNs) {
    const size = Math.max(Math.abs(ns), stepNs ?? 0);
    /** @type {[number, string][]} */
    const units = [[8.64e13, 'd'], [3.6e12, 'h'], [6e10, 'min'], [1e9, 's'], [1e6, 'ms'], [1e3, 'µs']];
    const fits = (/** @type {number} */ unit) => unit <= 1e9 ? size >= unit :
        stepNs                                               ? Math.max(stepNs, size / 20) >= unit :
                                                               size >= 3 * unit;
    const [unit, name] = units.find(([unit]) => fits(unit)) ?? [1, 'ns'];
    const digits = stepNs ? Math.ceil(-Math.log10(stepNs / unit) - 1e-9) : 2 - Math.floor(Math.log10(size / unit));
    return `${(ns / unit).toFixed(unit === 1 ? 0 : clamp(digits, 0, 12))} ${name}`;
}

/** @param {number} share */
export const percent = share => `${(100 * (share || 0)).toFixed(1)}%`;

/** @param {number} value @param {(size: number) => string} format */
export const signed = (value, format) => (value < 0 ? '−' : '+') + format(Math.abs(value));

/** @param {number} count @param {string} noun @param {string} [plural] */
export const counted = (count, noun, plural = `${noun}s`) =>
    `${count.toLocaleString('en')} ${count === 1 ? noun : plural}`;

/** Two FNV-1a hashes, 47 bits in all, so that no two of 100,000 functions are likely to share one.
 * @param {string} text */
export function hashOf(text) {
    let low = 0x811c9dc5, high = low;
    for (let at = 0; at < text.length; at++) {
        low = Math.imul(low ^ text.charCodeAt(at), 0x1000193);
        high = Math.imul(high ^ text.charCodeAt(text.length - 1 - at), 0x1000193);
    }
    return ((high >>> 17) * 2 ** 32 + (low >>> 0)).toString(36);
}

/** @param {string} path */
export const baseName = path => path.slice(path.lastIndexOf('/') + 1);

/**
 * "a, b and c".
 * @param {Child[][]} parts @returns {Child[]}
 */
export const listed = parts => parts.flatMap((part, i) => [i ? (i + 1 < parts.length ? ', ' : ' and ') : '', ...part]);

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

/** @template T @param {T[]} items @param {(item: T) => number} amount */
export const sum = (items, amount) => items.reduce((total, item) => total + amount(item), 0);

/** @template K, V @param {Map<K, V>} map @param {K} key @param {() => V} create */
export function entry(map, key, create) {
    let value = map.get(key);
    if (value === undefined) map.set(key, value = create());
    return value;
}

/** @template {{ns: number}} T @param {Map<unknown, T>} map */
export const heaviestFirst = map => [...map.values()].sort((a, b) => b.ns - a.ns);

/**
 * Returns a function that calls `action` only if its arguments differ from the last call's.
 * @template {unknown[]} A @param {(...values: A) => void} action @returns {(...values: A) => void}
 */
export function whenChanged(action) {
    /** @type {unknown[] | undefined} */
    let last;
    return (...values) => {
        if (last && values.every((value, i) => value === last?.[i])) return;
        last = values;
        action(...values);
    };
}
