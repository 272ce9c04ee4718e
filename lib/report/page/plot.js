// Marks on a horizontal axis.
import {make} from './dom.js';
import {clamp} from './format.js';

/** @param {string} className @param {number} share of the width @param {object} more properties */
export const plotMark = (className, share, more = {}, text = '') =>
    make('span', {className, style: {left: `${100 * share}%`}, ...more}, text);

/**
 * Half the width of an axis of changes. Only changes that are known set it, so that a wide interval cannot flatten them.
 * @param {{value: number, low: number | null, high: number | null, tone: string}[]} rows
 */
export function extentOf(rows) {
    const reach = (/** @type {typeof rows[0]} */ row) =>
        Math.max(...[row.value, row.low ?? 0, row.high ?? 0].map(Math.abs));
    const known = rows.filter(row => row.tone).map(row => Math.min(reach(row), 2 * Math.abs(row.value)));
    const reaches = rows.map(reach).filter(Boolean).sort((a, b) => a - b);
    return 1.1 * (known.length ? Math.max(...known) : 2 * reaches[(reaches.length - 1) >> 1]) || 1;
}

/**
 * A change and its interval. What lies past the axis is cut, and ends in an arrow.
 * @param {{value: number, low: number | null, high: number | null, tone: string}} row @param {number} extent
 */
export function intervalPlot({value, low, high, tone}, extent) {
    const share = (/** @type {number} */ at) => clamp(0.5 + at / extent / 2, 0, 1);
    return make('div', {className: `plot ${tone}`}, plotMark('zero', 0.5),
        low !== null && high !== null && make('span', {
            className: 'interval',
            style: {left: `${100 * share(low)}%`, width: `${100 * (share(high) - share(low))}%`}
        }),
        Math.min(value, low ?? 0) < -extent && plotMark('cut', 0, {}, '◀'),
        Math.max(value, high ?? 0) > extent && plotMark('cut', 1, {}, '▶'),
        Math.abs(value) <= extent && plotMark('dot', share(value)));
}
