"""The look of the standard widgets. `$name` is a colour of the theme, and `$icons` the folder of icons."""

STYLESHEET = """
QMainWindow::separator { background: $border; width: 1px; height: 1px; }
QMainWindow::separator:hover, QSplitter::handle:hover { background: $accent; }
QSplitter::handle { background: $border; }
QSplitter::handle:horizontal { width: 1px; }
QSplitter::handle:vertical { height: 1px; }
QToolTip { background: $raised; color: $text; border: 1px solid $border_strong; padding: 4px 6px; }

QMenuBar { background: $window; padding: 2px 4px; }
QMenuBar::item { padding: 4px 8px; border-radius: 4px; background: transparent; }
QMenuBar::item:selected { background: $hover; }
QMenu { background: $raised; border: 1px solid $border_strong; padding: 4px; }
QMenu::item { padding: 4px 20px 4px 8px; border-radius: 4px; }
QMenu::item:selected { background: $selection; }
QMenu::item:disabled { color: $disabled; }
QMenu::icon, QMenu::indicator { margin-left: 6px; }
QMenu::separator { height: 1px; background: $border; margin: 4px 6px; }

QToolBar { background: $window; border: none; spacing: 2px; padding: 2px 6px; }
QFrame#header { background: $window; border: none; border-bottom: 1px solid $border; }
QToolBar::separator { background: $border; width: 1px; margin: 5px 6px; }
QToolButton { border: 1px solid transparent; border-radius: 4px; padding: 3px; background: transparent; }
QToolButton:hover { background: $hover; }
QToolButton:pressed, QToolButton:checked { background: $selection; }
QToolButton:focus { border-color: $accent; }
QToolButton::menu-indicator { image: none; }

QDialogButtonBox { dialogbuttonbox-buttons-have-icons: 0; }
QPushButton { background: $raised; border: 1px solid $border_strong; border-radius: 4px; padding: 4px 12px; }
QPushButton:hover { background: $hover; }
QPushButton:pressed, QPushButton:checked { background: $selection; }
QPushButton:focus { border-color: $accent; outline: none; }
QPushButton:default, QPushButton[role="primary"] { background: $accent; border-color: $accent; color: $on_accent; }
QPushButton:default:focus, QPushButton[role="primary"]:focus { border-color: $text; }
QPushButton:disabled, QPushButton[role="primary"]:disabled {
    background: transparent; border-color: $border; color: $disabled;
}
QPushButton[role="field"] { background: $hover; border-color: transparent; border-radius: 9px; padding: 0 8px; }
QPushButton[role="field"]:hover { border-color: $teal; }
QPushButton[role="field"]:checked { background: $teal; color: $on_accent; }

QLineEdit, QPlainTextEdit, QTextEdit {
    background: $field; border: 1px solid $border_strong; border-radius: 4px; padding: 3px 4px;
    selection-background-color: $selection; selection-color: $text;
}
QLineEdit:focus, QPlainTextEdit:focus, QTextEdit:focus { border-color: $accent; }
QLineEdit:disabled, QPlainTextEdit:disabled { background: transparent; border-color: $border; }
QLineEdit[role="invalid"], QPlainTextEdit[role="invalid"], QTextEdit[role="invalid"] { border-color: $error; }

QComboBox, QAbstractSpinBox {
    background: $field; border: 1px solid $border_strong; border-radius: 4px; padding: 3px 6px; combobox-popup: 0;
}
QComboBox:focus, QAbstractSpinBox:focus { border-color: $accent; }
QComboBox:disabled, QAbstractSpinBox:disabled { background: transparent; border-color: $border; }
QComboBox QLineEdit, QAbstractSpinBox QLineEdit { border: none; padding: 0; background: transparent; }
QComboBox QAbstractItemView { background: $raised; border: 1px solid $border_strong; padding: 2px; }
QComboBox::drop-down, QAbstractSpinBox::up-button, QAbstractSpinBox::down-button { border: none; width: 20px; }
QComboBox::down-arrow, QAbstractSpinBox::down-arrow { image: url("$icons/arrow-down.svg"); width: 11px; height: 11px; }
QAbstractSpinBox::up-arrow { image: url("$icons/arrow-up.svg"); width: 11px; height: 11px; }

QCheckBox::indicator, QAbstractItemView::indicator, TickMenu::indicator {
    width: 12px; height: 12px; border: 1px solid $edge; border-radius: 3px; background: $field;
}
QCheckBox::indicator:checked, QAbstractItemView::indicator:checked, TickMenu::indicator:checked {
    background: $ticked; border-color: $ticked; image: url("$icons/tick.svg");
}
QCheckBox::indicator:indeterminate { background: $ticked; border-color: $ticked; image: url("$icons/dash.svg"); }
QCheckBox::indicator:focus { border-color: $text; }
QCheckBox::indicator:disabled { background: $border; border-color: $border; }

QTreeView, QListView, QTableView { background: $panel; border: 1px solid transparent; outline: none; }
QTreeView:focus, QListView:focus, QTableView:focus { border-color: $selection; }
QTreeView::item, QListView::item { padding: 2px; }
QTreeView::item:hover, QListView::item:hover { background: $hover; }
QTreeView::item:selected, QListView::item:selected { background: $selection; color: $text; }
QTreeView::branch { background: transparent; }
QTreeView::branch:selected { background: $selection; }
QTreeView::branch:has-children:closed { image: url("$icons/arrow-right.svg"); padding: 2px; }
QTreeView::branch:has-children:open { image: url("$icons/arrow-down.svg"); padding: 2px; }
QListView[role="bare"] { background: transparent; }
QTableView { gridline-color: $border; selection-background-color: $selection; selection-color: $text; }
QTableCornerButton::section { background: $panel; border: none; border-bottom: 1px solid $border; }
QHeaderView { background: $panel; }
QHeaderView::section {
    background: $panel; color: $muted; border: none; border-bottom: 1px solid $border; padding: 3px 6px;
}
QScrollArea { border: none; }

QProgressBar { background: $border; border: none; border-radius: 3px; }
QProgressBar::chunk { background: $accent; border-radius: 3px; }

QScrollBar { background: transparent; border: none; }
QScrollBar:vertical { width: 10px; }
QScrollBar:horizontal { height: 10px; }
QScrollBar::handle { background: $border_strong; border-radius: 3px; margin: 2px; }
QScrollBar::handle:vertical { min-height: 24px; }
QScrollBar::handle:horizontal { min-width: 24px; }
QScrollBar::handle:hover { background: $muted; }
QScrollBar::add-line, QScrollBar::sub-line { width: 0; height: 0; }
QScrollBar::add-page, QScrollBar::sub-page { background: transparent; }

QTabWidget::pane { border: none; border-top: 1px solid $border; }
QTabBar { qproperty-drawBase: 0; background: $window; outline: none; }
QTabBar::tab {
    background: transparent; color: $muted; padding: 6px 10px 4px; border: none; border-bottom: 2px solid transparent;
}
QTabBar::tab:hover { color: $text; }
QTabBar::tab:selected { color: $text; border-bottom-color: $accent; }
QTabBar::tab:selected:focus { background: $selection; }
QTabBar QToolButton { background: $window; border-radius: 0; }
QTabBar QToolButton[role="bare"] { background: transparent; border-radius: 4px; padding: 0; }
QTabBar QToolButton[role="bare"]:hover { background: $hover; }
QTabBar#files::tab:selected { background: $panel; }

QLabel[role="muted"], QToolButton[role="muted"] { color: $muted; }
QLabel[role="heading"] { font-weight: 600; }
QLabel[role="title"] { font-size: 18pt; font-weight: 600; }
QLabel[role="error"] { color: $error; }
QLabel[role="warning"] { color: $warning; }
QLabel[role="success"] { color: $success; }
QLabel[role="chip"] { background: $selection; border-radius: 4px; padding: 1px 6px; }
QFrame[role="card"] { background: $raised; border: 1px solid $border_strong; border-radius: 6px; }
QFrame#start { background: $panel; }
QFrame[role="bar"] { background: $panel; border: none; border-bottom: 1px solid $border; }
"""
