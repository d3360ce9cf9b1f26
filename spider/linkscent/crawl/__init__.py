"""The focused crawler.

A page goes through these modules in order: scheduler, downloader, parse_queue, then the steps of pipeline, which are
response_parser, outages, request_log and batch_ranker. engine is the loop that drives them, and crawler sets them up.
"""
