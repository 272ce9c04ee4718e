// Puts the page together.

/** @param {Recording[]} recordings @param {Doc | null} comparison */
function showHeading(recordings, comparison) {
    const {run, window} = recordings[0].doc, hosts = [...new Set(recordings.map(recording => recording.host))];
    const title = comparison ? `${comparison.candidate.name} against ${comparison.base.name}` :
                               run?.name ?? (hosts.length > 1 ? counted(hosts.length, 'host') : hosts[0]);
    document.title = printable(`${title} – ringside`);
    fill(byId('title'), title);
    const facts = [
        run?.command?.join(' '),
        comparison?.base.command && `against ${comparison.base.command.join(' ')}`,
        ...recordings[0].doc.filters,
        window.iteration && `iteration ${window.iteration}`,
        window.phase && `phase ${window.phase}`,
        window.start && `${window.start.slice(0, 19).replace('T', ' ')} UTC`,
        hosts.join(', '),
        hosts.length === 1 && run?.host?.cpu_model,
        ...Object.entries(run?.tags ?? {}).map(([key, value]) => `${key}=${value}`),
    ];
    fill(byId('subtitle'), facts.filter(Boolean).join(' · '));
}

function showLinks() {
    fill(byId('links'),
        ...[...document.querySelectorAll('section')]
            .filter(section => !section.hidden)
            .map(section => make('a', {href: `#${section.id}`}, section.querySelector('h2')?.textContent)));
}

/** @param {() => void} redraw */
function followTheme(redraw) {
    const query = matchMedia('(prefers-color-scheme: dark)');
    const apply = (/** @type {boolean | undefined} */ dark) => {
        document.documentElement.classList.toggle('dark', dark);
        redraw();
    };
    query.onchange = () => apply(query.matches);
    byId('theme').onclick = () => apply(undefined);
    apply(query.matches);
}

function main() {
    /** @type {{release: string, recordings: Doc[], comparison: Doc | null}} */
    const data = JSON.parse(byId('data').textContent ?? '');
    const failures = data.recordings.filter(doc => doc.failure);
    const all = data.recordings.filter(doc => !doc.failure).map(doc => new Recording(doc));
    const range = new TimeRange(), timeline = new Timeline(range), profiles = new Profiles();
    const source = new SourceView(), lines = new HotLines(source);

    /** @param {Recording[]} recordings */
    const show = recordings => {
        const isEmpty = recordings.every(recording => recording.isEmpty);
        ['timeline', 'profile', 'lines', 'contention', 'range', 'whole'].forEach(id => byId(id).hidden = isEmpty);
        range.length = align(recordings);
        range.onMove = () => timeline.draw();
        range.onIdle = () => {
            profiles.show(recordings, range);
            lines.show(recordings, range);
            showContention(recordings, range, source);
            fill(byId('range'), `${range}`);
            byId('whole').toggleAttribute('disabled', range.isWhole);
        };
        showFindings(recordings, failures);
        timeline.show(recordings);
        range.reset();
        range.flush();
        showLinks();
    };

    showHeading(data.comparison ? all.slice(1) : all, data.comparison);
    fill(byId('footer'), `Written by ringside ${data.release}.`);
    byId('whole').onclick = () => range.reset();
    followTheme(() => timeline.draw());
    if (data.comparison) {
        showComparison(data.comparison, all[0], all[1]);
        byId('sides').hidden = false;
        fill(byId('sides'), make('b', {}, 'The rest of this report shows the'),
            ...choices(['candidate', 'base'], index => show([all[1 - index]])));
    }
    show(data.comparison ? all.slice(1) : all);
}

main();
