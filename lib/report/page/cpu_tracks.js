// Draws the rows of the timeline: iterations, phases, and a track for each CPU.
import {printable} from './dom.js';
import {clamp, duration} from './format.js';
import {Palette} from './palette.js';
import {TimeRange} from './range.js';
import {Recording, threadName} from './recording.js';

/** @typedef {import('./recording.js').Interval} Interval */
/** @typedef {import('./recording.js').Span} Span */
/** @typedef {import('./recording.js').Track} Track */

/** @typedef {{recording: Recording, label: string, top: number, height: number, track?: Track, spans?: Span[],
 *              load?: Interval[][]}} Row `load` has time slices to add up, as shares of all CPUs */

/**
 * The index of the first interval that ends after a time.
 * @param {{end: number}[]} intervals @param {number} time
 */
export function firstAfter(intervals, time) {
    let low = 0;
    for (let high = intervals.length; low < high;) {
        const middle = (low + high) >> 1;
        if (intervals[middle].end > time)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

export class TrackPainter {
    /** Where a row has its marks of preemption, its bars and its interrupts.
 * @param {Row} row */
    static bands(row) {
        const marks = row.height > 24 ? 7 : 4, interrupts = row.height > 24 ? 6 : 2, gap = row.height > 24 ? 4 : 1;
        return {marks, top: row.top + marks, height: row.height - marks - interrupts - gap, interrupts};
    }

    /**
     * Sizes the canvas to its element. Coordinates are in CSS pixels.
     * @param {HTMLCanvasElement} canvas @param {number} height @param {number} left @param {TimeRange} range
     */
    constructor(canvas, height, left, range) {
        const scale = height > 8000 ? 1 : devicePixelRatio, styles = getComputedStyle(canvas);
        canvas.style.height = `${height}px`;
        canvas.width = canvas.clientWidth * scale;
        canvas.height = height * scale;
        this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
        this.context.scale(scale, scale);
        this.context.font = '11px system-ui, sans-serif';
        this.context.textBaseline = 'middle';
        this.colour = (/** @type {string} */ name) => styles.getPropertyValue(`--${name}`);
        this.left = left;
        this.width = Math.max(canvas.clientWidth - left, 1);
        this.range = range;
        this.offset = 0;
    }

    /**
     * The x coordinate of a time, from the left edge of the tracks and clamped to them.
     * @param {number} time
     */
    x(time) {
        return clamp((time + this.offset - this.range.from) / this.range.span * this.width, 0, this.width);
    }

    /** @template {{start: number, end: number}} T @param {T[]} intervals */
    visible(intervals) {
        const from = this.range.from - this.offset, to = this.range.to - this.offset;
        return intervals.slice(firstAfter(intervals, from), firstAfter(intervals, to) + 1)
            .filter(({start}) => start < to);
    }

    /** @param {string} colour @param {number} x @param {number} y @param {number} width @param {number} height */
    box(colour, x, y, width, height) {
        this.context.fillStyle = this.colour(colour);
        this.context.fillRect(this.left + x, y, width, height);
    }

    /**
     * Draws text if it fits in `room`.
     * @param {string} text @param {string} colour @param {number} x @param {number} y @param {number} room
     */
    label(text, colour, x, y, room) {
        if (room < 20 || this.context.measureText(printable(text)).width + 8 > room) return;
        this.context.fillStyle = colour;
        this.context.fillText(printable(text), this.left + x + 4, y);
    }

    /** @param {number} start @param {number} end @param {number} y @param {number} height */
    hatch(start, end, y, height) {
        const {context} = this, x = this.left + this.x(start), width = this.x(end) - this.x(start);
        if (width < 0.25) return;
        context.save();
        context.beginPath();
        context.rect(x, y, Math.max(width, 1), height);
        context.clip();
        context.beginPath();
        for (let at = x - height; at < x + width; at += 6) {
            context.moveTo(at, y + height);
            context.lineTo(at + height, y);
        }
        context.strokeStyle = this.colour('quiet');
        context.stroke();
        context.restore();
    }

    /**
     * Adds to each pixel column the share of its time that an interval takes.
     * @param {Float32Array} columns @param {Interval} interval @param {number} ns
     */
    cover(columns, interval, ns) {
        const from = this.x(interval.start), to = this.x(interval.end), density = ns / (interval.end - interval.start);
        for (let at = Math.floor(from); ns > 0 && at < to; at++)
            columns[at] += density * (Math.min(to, at + 1) - Math.max(from, at));
    }

    /**
     * Draws each pixel column as a stacked bar of the tasks' shares of its time.
     * @param {Row} row @param {Interval[][]} lists @param {number} cpus @param {Palette} palette
     */
    bars(row, lists, cpus, palette) {
        const {top, height} = TrackPainter.bands(row);
        const shares = Array.from({length: Palette.COUNT}, () => new Float32Array(this.width + 1));
        for (const turns of lists) {
            for (const slice of turns) {
                const colour = palette.of(row.recording.threads[slice.owner - 1]),
                      isOutside = colour >= Palette.OUTSIDERS;
                const others = slice.merged ? slice.others : isOutside ? slice.busy : 0;
                this.cover(shares[isOutside ? Palette.REST : colour], slice, (slice.busy - others) / cpus);
                this.cover(shares[isOutside ? colour : Palette.OTHER_OUTSIDERS], slice, others / cpus);
            }
        }
        const stacked = new Float32Array(this.width + 1);
        shares.forEach((columns, colour) => {
            this.context.fillStyle = this.colour(`task-${colour}`);
            columns.forEach((wanted, at) => {
                const share = Math.min(wanted, 1 - stacked[at]);
                if (share > 0)
                    this.context.fillRect(
                        this.left + at, top + height * (1 - (stacked[at] += share)), 1, height * share);
            });
        });
    }

    /** A merged slice fills only a part of its bar, so it has no label.
     * @param {Row} row @param {Interval[]} turns */
    turns(row, turns) {
        const {top, height} = TrackPainter.bands(row);
        for (const slice of turns) {
            const x = this.x(slice.start), width = this.x(slice.end) - x;
            if (width < 4) continue;
            this.box('paper', x - 0.5, top, 1, height);
            if (!slice.merged)
                this.label(threadName(row.recording.threads[slice.owner - 1]), '#000', x, top + height / 2, width);
        }
    }

    /** @param {Row} row @param {Interval[]} turns */
    preemptions(row, turns) {
        const {context} = this;
        context.beginPath();
        let last = -Infinity;
        for (const slice of turns) {
            const x = this.x(slice.end);
            if (!slice.preemptions || x - last < 3 || x >= this.width) continue;
            last = x;
            context.moveTo(this.left + x - 3, row.top + 1);
            context.lineTo(this.left + x + 3, row.top + 1);
            context.lineTo(this.left + x, TrackPainter.bands(row).top);
        }
        context.fillStyle = this.colour('bad');
        context.fill();
    }

    /**
     * Opacity grows with the interrupts' share of a pixel's time.
     * @param {Row} row @param {Interval[]} interrupts
     */
    interrupts(row, interrupts) {
        const shares = new Float32Array(this.width + 1), bands = TrackPainter.bands(row);
        for (const interrupt of interrupts) this.cover(shares, interrupt, interrupt.busy);
        this.context.fillStyle = this.colour('interrupt');
        shares.forEach((share, at) => {
            this.context.globalAlpha = share ? clamp(Math.sqrt(3 * share), 0.15, 1) : 0;
            this.context.fillRect(this.left + at, bands.top + bands.height + 1, 1, Math.max(bands.interrupts - 1, 2));
        });
        this.context.globalAlpha = 1;
    }

    /** Idle time is the track's background. Selected time that has no data is hatched, and the rest left blank.
     * @param {Row} row @param {Track} track @param {Palette} palette */
    track(row, track, palette) {
        const {top, height} = TrackPainter.bands(row);
        const {ranges, length, doc} = row.recording;
        for (const wanted of this.visible(ranges.length ? ranges : [{start: 0, end: length, label: ''}]))
            this.hatch(wanted.start, wanted.end, top, height);
        for (const known of this.visible(track.known))
            this.box('panel', this.x(known.start), top, this.x(known.end) - this.x(known.start) + 0.25, height);
        const turns = this.visible(track.turns);
        this.bars(row, [turns], 1, palette);
        this.turns(row, turns);
        this.preemptions(row, turns);
        this.interrupts(row, this.visible(track.interrupts));
        for (const gap of doc.quality.gaps)
            if (gap.cpus.includes(track.cpu) && !(gap.parts > 1))
                this.hatch(gap.time_ns, gap.time_ns + gap.duration_ns, top, height);
    }

    /** @param {Row} row @param {Span[]} spans */
    spans(row, spans) {
        for (const span of spans) {
            if (span.end + this.offset < this.range.from || span.start + this.offset > this.range.to) continue;
            const x = this.x(span.start), width = this.x(span.end) - x;
            const isMarked = 'row' in span;
            this.box(
                isMarked ? 'bad' : 'library', x, row.top + 1, Math.max(width - 1, isMarked ? 3 : 0.5), row.height - 3);
            this.label(span.label, this.colour(isMarked ? 'paper' : 'ink'), x, row.top + row.height / 2, width);
        }
    }

    /** @param {Row} row @param {Palette} palette */
    row(row, palette) {
        this.offset = row.recording.offset;
        this.context.fillStyle = this.colour('quiet');
        this.context.fillText(printable(row.label), 2, row.top + row.height / 2, this.left - 8);
        if (row.track)
            this.track(row, row.track, palette);
        else if (row.load)
            this.bars(row, row.load.map(turns => this.visible(turns)), row.recording.lanes.length, palette);
        else
            this.spans(row, row.spans ?? []);
    }

    /** A bar that shows where the range lies in the whole, and ticks. */
    axis() {
        const {from, span, length} = this.range, rough = span / this.width * 130;
        this.box('rule', 0, 2, this.width, 3);
        this.box('link', from / length * this.width, 1, Math.max(span / length * this.width, 2), 5);
        const power = 10 ** Math.floor(Math.log10(rough));
        const minutes = rough > 3e10 &&
            [1, 2, 5, 10, 30, ...[1, 2, 6, 12, 24, 48, 168, 720, 2160].map(hours => 60 * hours)].find(
                count => count * 6e10 >= rough);
        const step = minutes ? minutes * 6e10 : power * ([1, 2, 5].find(factor => factor * power >= rough) ?? 10);
        for (let tick = Math.ceil(from / step); tick * step < from + span; tick++) {
            const x = this.x(tick * step);
            this.box('rule', x, 12, 1, 14);
            this.label(tick ? duration(tick * step, step) : '0', this.colour('quiet'), x, 18, this.width - x);
        }
    }
}
