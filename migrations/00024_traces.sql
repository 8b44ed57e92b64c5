-- +goose Up

-- The W3C trace context that an event's attempts continue. It is null unless its publish was traced.
ALTER TABLE events ADD COLUMN traceparent text;
