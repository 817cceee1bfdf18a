"""JavaScript that calls into a page's own modules."""

_MODULE = '(name) => import(new URL(name, document.querySelector("script[type=module]").src))'

DRAWN = f"""async () => {{
    await (await ({_MODULE})("plots.js")).drawPlots();
    await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
    return performance.now();
}}"""
"""Waits until all figures are painted, and gives the milliseconds since the page was asked for."""

PLAY = f"""async (count) => {{
    const {{ show }} = await ({_MODULE})("live.js");
    for (let update = 0; update < count; update++) {{
        await show(recorded[update % recorded.length], true);
        await new Promise((idle) => setTimeout(idle));
    }}
}}"""
"""Updates the page this many times, with the HTML in `window.recorded`."""
