FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /waybill ./cmd/waybill

# `make image` builds the like without an engine, and a test keeps the two in step.
# This base has the root certificates that HTTPS receivers are checked against.
# It has no Postgres, so DATABASE_URL must be set.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /waybill /usr/local/bin/waybill
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["waybill"]
CMD ["serve"]
