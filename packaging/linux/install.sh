#!/bin/sh
# Installs the app for the current user: the `studio` command, a menu entry, and *.graph.json files opening in it.
# `install.sh --uninstall` takes those away again. Graphs, settings and runs are never touched.
set -eu

name=agent-graph-studio
here=$(cd "$(dirname "$0")" && pwd -P)
data=${XDG_DATA_HOME:-$HOME/.local/share}
app=$HOME/.local/lib/$name
link=$HOME/.local/bin/studio
entry=$data/applications/$name.desktop
mime=$data/mime/packages/$name.xml
svg=$data/icons/hicolor/scalable/apps/$name.svg
png=$data/icons/hicolor/512x512/apps/$name.png

link_is_ours() {
    [ "$(readlink "$link")" = "$app/studio" ]
}

copy_app() {
    # The old version goes only when the new one is complete; that also lets the installed copy run this script.
    mkdir -p "$(dirname "$app")"
    rm -rf "$app.new"
    cp -RP "$here" "$app.new"
    rm -rf "$app"
    mv "$app.new" "$app"
}

link_command() {
    mkdir -p "$(dirname "$link")"
    if [ ! -e "$link" ] && [ ! -L "$link" ]; then
        ln -s "$app/studio" "$link"
    elif ! link_is_ours; then
        echo "$link is another program, and was left alone. This one is $app/studio" >&2
    fi
}

register() {
    install -D -m 644 "$app/share/$name.xml" "$mime"
    install -D -m 644 "$app/share/studio.svg" "$svg"
    install -D -m 644 "$app/share/studio.png" "$png"
    mkdir -p "$(dirname "$entry")"
    # A desktop's PATH may lack ~/.local/bin, so the entry names the program in full.
    {
        grep -v '^Exec=' "$app/share/$name.desktop"
        printf 'Exec="%s" %%f\n' "$app/studio"
    } >"$entry"
}

refresh_desktop() {
    if command -v update-mime-database >/dev/null && [ -d "$data/mime/packages" ]; then
        update-mime-database "$data/mime"
    fi
    if command -v update-desktop-database >/dev/null && [ -d "$data/applications" ]; then
        update-desktop-database "$data/applications"
    fi
}

case "$*" in
"")
    copy_app
    link_command
    register
    refresh_desktop
    echo "Installed in $app. To remove it: $app/install.sh --uninstall"
    ;;
--uninstall)
    if link_is_ours; then rm "$link"; fi
    rm -rf "$app" "$entry" "$mime" "$svg" "$png"
    refresh_desktop
    echo "Removed Agent Graph Studio."
    ;;
*)
    echo "usage: install.sh [--uninstall]" >&2
    exit 2
    ;;
esac
