// The selected range of time: the timeline shows it, and it filters the other views.
import {make} from './dom.js';
import {clamp, duration} from './format.js';
import {Recording} from './recording.js';
import {View} from './view.js';

/** @typedef {import('./dom.js').Child} Child */

export class TimeRange {
    static SHORTEST_NS = 200;

    /** Filtering takes longer than drawing, so it waits until the range has stopped changing. */
    static DEBOUNCE_MS = 80;

    constructor() {
        this.length = this.to = 1;
        this.from = this.timer = 0;
        this.onMove = () => {};
        this.onIdle = () => {};
    }

    get isWhole() {
        return this.from <= 0 && this.to >= this.length;
    }

    get span() {
        return this.to - this.from;
    }

    /** @param {number} from @param {number} to */
    set(from, to) {
        const span = clamp(to - from, Math.min(TimeRange.SHORTEST_NS, this.length), this.length);
        this.from = clamp((from + to - span) / 2, 0, this.length - span);
        this.to = this.from + span;
        this.onMove();
        clearTimeout(this.timer);
        this.timer = setTimeout(() => {
            this.timer = 0;
            this.onIdle();
        }, TimeRange.DEBOUNCE_MS);
    }

    /** Takes the range from the view, unless it is being moved.
     * @param {View} view */
    follow(view) {
        if (this.timer) return;
        const from = Number(view.get('from')) || 0, to = Number(view.get('to')) || this.length;
        const isValid = from < to && to > 0 && from < this.length;
        this.from = isValid ? Math.max(from, 0) : 0;
        this.to = isValid ? Math.min(to, this.length) : this.length;
    }

    /**
     * A rollup cannot be divided, so the range grows to hold those that it overlaps by more than a little.
     * @param {Recording} recording
     */
    fitRollups({rollups, offset}) {
        const SLACK = 0.1;
        for (const {start, end} of this.timer ? [] : rollups) {
            const from = start + offset, to = end + offset, slack = SLACK * Math.min(end - start, this.span);
            if (from < this.from && this.from < to) this.from = this.from > to - slack ? to : from;
            if (from < this.to && this.to < to) this.to = this.to < from + slack ? from : to;
        }
    }

    reset() {
        this.set(0, this.length);
    }

    /** @param {number} factor above 1 to see more @param {number} [around] the time that stays in place */
    zoom(factor, around = this.from + this.span / 2) {
        this.set(around - (around - this.from) * factor, around + (this.to - around) * factor);
    }

    /** @param {number} ns */
    move(ns) {
        this.set(this.from + ns, this.to + ns);
    }

    toString() {
        if (this.isWhole) return `All ${duration(this.length)}`;
        return `${duration(this.span)} from +${duration(this.from, this.span / 10)}`;
    }
}

/**
 * The changes to the view that select a stretch of a recording, with some time around it.
 * @param {Recording} recording @param {number} start @param {number} end @param {number} [margin] of its length
 */
export const rangeAround = (recording, start, end, margin = 0.2) => ({
    from: Math.max(Math.floor(recording.offset + start - margin * (end - start)), 0),
    to: Math.ceil(recording.offset + end + margin * (end - start))
});

/** @param {number} microseconds since 1970 @param {number} digits of a second */
function clockText(microseconds, digits) {
    const whole = Math.floor(microseconds), fraction = `${whole % 1e6}`.padStart(6, '0').slice(0, digits);
    return new Date(whole / 1e3).toISOString().slice(0, 19).replace('T', ' ') + (digits ? `.${fraction}` : '');
}

/**
 * A range's clock times, and the flags that select it.
 * @param {Recording} recording @param {TimeRange} range @returns {Child[]}
 */
export function rangeTimes(recording, range) {
    if (range.isWhole || !recording.doc.window.start) return [];
    const from = Math.floor(recording.microsecondsAt(range.from)), to = Math.ceil(recording.microsecondsAt(range.to));
    const digits = clamp(Math.ceil(11 - Math.log10(range.span)), 0, 6);
    const [start, end] = [from, to].map(time => clockText(time, digits));
    const flag = (/** @type {number} */ time) => `@${Math.floor(time / 1e6)}.${`${time % 1e6}`.padStart(6, '0')}`;
    const flags = make('input', {
        id: 'range-flags',
        readOnly: true,
        ariaLabel: 'The flags that select this range',
        size: 55,
        value: `--since ${flag(from)} --until ${flag(to)}`,
        onfocus: () => flags.select()
    });
    return [`${start} to ${start.slice(0, 10) === end.slice(0, 10) ? end.slice(11) : end} UTC`, flags];
}
