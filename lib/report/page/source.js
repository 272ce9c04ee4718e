// A source file, with the time of its lines in the margin and a strip of its hot spots.
import {byId, fill, make, printable} from './dom.js';
import {baseName, heaviestFirst, percent} from './format.js';
import {Recording} from './recording.js';
import {View} from './view.js';

/** @typedef {import('./recording.js').SourceLocation} SourceLocation */

export class SourceView {
    static SPOTS = 60;

    /** @param {View} view @param {Recording[]} all the report's */
    constructor(view, all) {
        this.view = view;
        this.all = all;
        /** @type {{recording: Recording, file: string, line: number} | undefined} */
        this.place = undefined;
        /**
         * The hottest lines, in file order.
         * @type {number[]}
         */
        this.spots = [];
        /** A file's times by line, and the total that they are shares of.
         * @type {(recording: Recording, file: string) => {byLine: Map<number, {ns: number}>, total: number}} */
        this.timesOf = () => ({byLine: new Map(), total: 0});
        byId('next-spot').onclick = () =>
            this.choose(this.spots.find(line => line > (this.place?.line ?? 0)) ?? this.spots[0]);
        byId('previous-spot').onclick = () => {
            const earlier = this.spots.filter(line => line < (this.place?.line ?? 0));
            this.choose(earlier[earlier.length - 1] ?? this.spots[this.spots.length - 1]);
        };
    }

    /** A button that opens a line; or nothing if it has no file. Only the file's name is ever cut.
     * @param {Recording} recording @param {string | null} file @param {number} line
     * @param {Record<string, string | boolean>} [changes] to make to the view with it */
    link(recording, file, line, changes = {}) {
        const onclick = () => {
            this.view.visit('lines', {...changes, of: this.all.indexOf(recording) || '', file: file ?? '', line});
            byId('source-text').focus({preventScroll: true});
        };
        return file &&
            make('button', {className: 'link place', title: printable(file), onclick}, make('span', {}, baseName(file)),
                make('span', {}, `:${line}`));
    }

    /** @param {number | undefined} line */
    choose(line) {
        if (this.place && line !== undefined)
            this.view.set({of: this.all.indexOf(this.place.recording) || '', file: this.place.file, line}, true);
    }

    /**
     * Opens the view's line, if that is of a recording that is shown, and else `fallback`.
     * @param {Recording[]} recordings @param {SourceLocation | undefined} fallback @param {boolean} hasNewTimes
     */
    show(recordings, fallback, hasNewTimes) {
        const {view, place: before} = this, recording = this.all[Number(view.get('of'))];
        this.place = view.get('file') && recordings.includes(recording) ?
            {recording, file: view.get('file'), line: Number(view.get('line')) || 1} :
            fallback?.recording && {recording: fallback.recording, file: fallback.file, line: fallback.line};
        const isSameFile = this.place?.recording === before?.recording && this.place?.file === before?.file;
        if (hasNewTimes || !isSameFile) this.draw();
        if (!isSameFile || this.place?.line !== before?.line) this.goTo(this.place?.line);
    }

    /** @param {number | undefined} line */
    goTo(line) {
        if (!this.place || line === undefined) return;
        const text = byId('source-text'), row = /** @type {HTMLElement | undefined} */ (text.children[line - 1]);
        text.querySelector('.current')?.classList.remove('current');
        row?.classList.add('current');
        text.scrollTop = (row?.offsetTop ?? 0) - text.clientHeight / 2;
        fill(byId('source-path'), `${this.place.file}:${line}`);
    }

    draw() {
        byId('source').hidden = !this.place;
        if (!this.place) return;
        const {recording, file, line: current} = this.place, source = recording.sources.get(file);
        /** @type {string[]} */
        const lines = source?.lines ?? [];
        const {byLine, total} = this.timesOf(recording, file), most = heaviestFirst(byLine)[0]?.ns;
        fill(byId('source-note'),
            !recording.doc.sources ? 'Source was left out of this report.' :
                source             ? source.note :
                                     'This file is not in the report, which holds only the hottest files.');
        byId('source-frame').hidden = !lines.length;
        const text = byId('source-text'), {scrollTop} = text;
        text.replaceChildren();
        lines.forEach((content, i) => {
            const ns = byLine.get(i + 1)?.ns;
            text.append(make('div', {
                className: `${i + 1 === current ? 'current' : ''} ${ns ? 'hot' : ''}`,
                style: {background: ns ? `rgb(var(--heat) / ${0.08 + 0.35 * ns / most})` : ''}
            },
                make('span', {className: 'marker'}, ns ? percent(ns / total) : ''), make('span', {}, `${i + 1}`),
                content));
        });
        text.scrollTop = scrollTop;
        const hottest = [...byLine]
                            .filter(([line]) => line >= 1 && line <= lines.length)
                            .sort((a, b) => b[1].ns - a[1].ns)
                            .slice(0, SourceView.SPOTS)
                            .sort((a, b) => a[0] - b[0]);
        this.spots = hottest.map(([line]) => line);
        fill(byId('source-strip'), ...hottest.map(([line, {ns}]) => make('button', {
            title: `line ${line}: ${percent(ns / total)}`,
            tabIndex: -1,
            onclick: () => this.choose(line),
            style: {top: `calc((100% - 6px) * ${(line - 1) / lines.length})`, width: `${35 + 65 * ns / most}%`},
        })));
    }
}
