// The selected range of time: the timeline shows it, and it filters the other views.

class TimeRange {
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
        this.timer = setTimeout(this.onIdle, TimeRange.DEBOUNCE_MS);
    }

    flush() {
        clearTimeout(this.timer);
        this.onIdle();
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
