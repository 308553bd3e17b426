"""Where nodes go when the file does not say. Needs no Qt."""

from studio.exchange.layout.arranging import arrange, in_flow_order
from studio.exchange.layout.filling import edge_ends, flow_pairs, laid_out, place_missing
from studio.exchange.layout.measures import COLUMN_GAP, GRID, NODE_SIZE, ROW_GAP, Box, Point, Size, size_of, snapped
